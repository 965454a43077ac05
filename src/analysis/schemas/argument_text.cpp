#include "analysis/schemas/argument_text.h"

#include <fmt/core.h>

#include "fxfit/core/text.h"

namespace fxfit {
namespace {

// A stride that is unknown is taken as contiguous, since "?" would tell nothing.
bool has_plain_strides(const BoundSizes& bound, std::span<const ExprId> sizes, std::span<const ExprId> strides) {
  std::optional<int64_t> expected = 1;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    const std::optional<int64_t> stride = bound[strides[dim]];
    if (stride && stride != expected) return false;
    const std::optional<int64_t> size = bound[sizes[dim]];
    int64_t next = 0;
    const bool is_known = stride && size && !__builtin_mul_overflow(*stride, std::max<int64_t>(*size, 1), &next);
    expected = is_known ? std::optional(next) : std::nullopt;
  }
  return true;
}

// Writes an argument as Python prints it, with a tensor as its type.
class ArgumentWriter {
 public:
  ArgumentWriter(const Graph& graph, const BoundSizes& sizes, std::string& text)
      : graph_(&graph), sizes_(&sizes), text_(&text) {}

  void write(const Argument& argument) {
    switch (argument.kind) {
      case ArgumentKind::kNone: return put("None");
      case ArgumentKind::kBool: return put(argument.boolean() ? "True" : "False");
      case ArgumentKind::kInteger: return put(std::to_string(argument.integer()));
      case ArgumentKind::kReal: return write_real(argument.real());
      case ArgumentKind::kText: return put(fmt::format("'{}'", excerpt(graph_->strings[argument.text()])));
      case ArgumentKind::kConstant: return put(excerpt(graph_->strings[argument.text()]));
      case ArgumentKind::kValue: return write_value(graph_->values[argument.value()]);
      case ArgumentKind::kBody: return put("<graph>");
      case ArgumentKind::kList: return write_container("[", argument, "]");
      case ArgumentKind::kDict: return write_container("{", argument, "}");
      case ArgumentKind::kSlice: return write_container("slice(", argument, ")");
    }
  }

 private:
  void put(std::string_view text) { *text_ += text; }

  void write_real(double real) {
    const std::string digits = fmt::format("{}", real);
    put(digits);
    if (digits.find_first_not_of("-0123456789") == std::string::npos) put(".0");
  }

  void write_container(std::string_view open, const Argument& container, std::string_view close) {
    put(open);
    for_each_outermost(container.contents(), [&](const Argument& entry) {
      if (&entry != container.contents().data()) put(", ");
      if (entry.name) put(fmt::format("'{}': ", excerpt(graph_->strings[entry.name])));
      write(entry);
    });
    put(close);
  }

  void write_value(const Value& value) {
    if (!value.type) return write_size(value.scalar);
    put(graph_->types[value.type].dtype.name());
    write_sizes(graph_->sizes_of(value.type));
    if (has_plain_strides(*sizes_, graph_->sizes_of(value.type), graph_->strides_of(value.type))) return;
    put(" stride ");
    write_sizes(graph_->strides_of(value.type));
  }

  void write_sizes(std::span<const ExprId> sizes) {
    put("[");
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      if (dim > 0) put(", ");
      write_size(sizes[dim]);
    }
    put("]");
  }

  void write_size(ExprId size) {
    if (const std::optional<int64_t> known = (*sizes_)[size]) return put(std::to_string(*known));
    const SymbolId symbol = size ? graph_->expressions[size].symbol : SymbolId();
    put(symbol ? excerpt(graph_->expressions.symbols[symbol].name) : "?");
  }

  const Graph* graph_;
  const BoundSizes* sizes_;
  std::string* text_;
};

// Positional tensors are plain enough without their names.
bool needs_name(const Graph& graph, const Argument& argument) {
  if (argument.passing == Passing::kKeyword) return true;
  const Argument& first = argument.contents().empty() ? argument : argument.contents().front();
  return first.kind != ArgumentKind::kValue || graph.values[first.value()].kind == ValueKind::kScalar;
}

}  // namespace

std::string argument_text(const Graph& graph, const BoundSizes& sizes, const OperatorInfo* info,
                          std::span<const SchemaKeyBuilder::KeyedArgument> arguments) {
  std::string text;
  ArgumentWriter writer(graph, sizes, text);
  for (const auto& [parameter, argument] : arguments) {
    if (!text.empty()) text += ", ";
    const bool is_declared = info != nullptr && parameter < info->parameters.size();
    const std::string_view name = is_declared ? info->parameters[parameter] : graph.strings[argument->name];
    if (!name.empty() && needs_name(graph, *argument)) text += excerpt(name) + '=';
    writer.write(*argument);
  }
  return text;
}

}  // namespace fxfit
