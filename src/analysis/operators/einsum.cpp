#include "analysis/operators/einsum.h"

#include <algorithm>
#include <string>

#include "fxfit/core/layout.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

constexpr std::string_view kEllipsis = "...";
constexpr size_t kMostOperands = 64;
// The dimensions that an ellipsis stands for get labels below the letters, counted from the last one.
constexpr size_t kMostUnnamed = 'A' - 1;

std::string unnamed_labels(size_t count) {
  std::string labels;
  for (; count > 0; --count) labels += static_cast<char>(count);
  return labels;
}

// With one label for each of `rank` dimensions, if the term can have so many.
std::optional<std::string> spell_out(std::string_view term, size_t rank) {
  std::string labels(term);
  const size_t at = term.find(kEllipsis);
  if (at != std::string_view::npos && rank + kEllipsis.size() >= term.size() && rank <= kMostUnnamed) {
    labels.replace(at, kEllipsis.size(), unnamed_labels(rank + kEllipsis.size() - term.size()));
  }
  return labels.size() == rank ? std::optional(labels) : std::nullopt;
}

// Without an arrow: the unnamed dimensions, then the letters that occur once, in order.
std::string implied_result(const std::string& all_labels) {
  std::string result;
  for (char label = static_cast<char>(kMostUnnamed); label > 0; --label) {
    if (all_labels.find(label) != std::string::npos) result += label;
  }
  for (char label = 'A'; label <= 'z'; ++label) {
    if (std::ranges::count(all_labels, label) == 1) result += label;
  }
  return result;
}

BoundTensor line_up(const BoundTensor& tensor, const std::string& labels, const std::string& order) {
  BoundTensor lined{.dtype = tensor.dtype,
                    .sizes = std::vector<int64_t>(order.size(), 1),
                    .strides = std::vector<int64_t>(order.size(), 0)};
  for (size_t dim = 0; dim < labels.size(); ++dim) {
    const size_t place = order.find(labels[dim]);
    lined.sizes[place] = tensor.sizes[dim];
    lined.strides[place] = checked_add(lined.strides[place], tensor.strides[dim]);
  }
  lined.elements = element_count(lined.sizes);
  return lined;
}

// A sublist: the numbers 0 to 51 stand for the letters, and anything else is the ellipsis.
std::optional<std::string> spell_sublist(const Argument& sublist) {
  constexpr int64_t kLetters = 26;
  std::string term;
  for (const Argument& entry : sublist.contents()) {
    if (entry.kind != ArgumentKind::kInteger) {
      term += kEllipsis;
    } else if (entry.integer() >= 0 && entry.integer() < 2 * kLetters) {
      term += static_cast<char>((entry.integer() < kLetters ? 'A' : 'a') + entry.integer() % kLetters);
    } else {
      return std::nullopt;
    }
  }
  return term;
}

// In the sublist form each operand is followed by its labels, and the result's may come last.
std::optional<std::string> equation_of(const OperatorCall& call) {
  const Argument* text = call.arguments().find("equation");
  if (text == nullptr) return std::nullopt;
  if (text->kind == ArgumentKind::kText) return std::string(call.graph.strings[text->text()]);
  std::optional<std::string> equation = "";
  bool follows_operand = false;
  for_each_outermost(call.body.arguments_of(call.node), [&](const Argument& argument) {
    if (argument.kind == ArgumentKind::kList && equation) {
      const std::optional<std::string> term = spell_sublist(argument);
      const char* separator = &argument == text + 1 ? "" : follows_operand ? "," : "->";
      equation = term ? std::optional(*std::move(equation) + separator + *term) : std::nullopt;
    }
    follows_operand = argument.kind == ArgumentKind::kValue;
  });
  return equation;
}

}  // namespace

std::optional<Einsum> read_einsum(const OperatorCall& call) {
  std::optional<std::string> written = equation_of(call);
  const BoundTensor* result = call.tensor(call.result());
  if (!written || result == nullptr) return std::nullopt;
  std::string& equation = *written;
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");

  std::vector<const BoundTensor*> tensors;
  for_each_value(call.body.arguments_of(call.node), [&](ValueId value) { tensors.push_back(call.tensor(value)); });
  std::vector<std::string_view> terms = split(std::string_view(equation).substr(0, arrow), ',');
  if (tensors.empty() || tensors.size() > kMostOperands || terms.size() > tensors.size()) return std::nullopt;
  terms.resize(tensors.size());  // A tensor of no dimensions has an empty term.

  std::vector<std::string> labels;
  std::string all_labels;
  for (size_t index = 0; index < terms.size(); ++index) {
    const auto spelled = tensors[index] ? spell_out(terms[index], tensors[index]->sizes.size()) : std::nullopt;
    if (!spelled) return std::nullopt;
    all_labels += labels.emplace_back(*spelled);
  }
  std::optional<std::string> order =
      arrow == std::string::npos ? implied_result(all_labels)
                                 : spell_out(std::string_view(equation).substr(arrow + 2), result->sizes.size());
  if (!order) return std::nullopt;

  Einsum einsum;
  for (char label : all_labels) {
    if (order->find(label) != std::string::npos) continue;
    einsum.summed.push_back(order->size());
    *order += label;
  }
  // PyTorch lays the summed labels out in alphabetical order.
  std::sort(order->end() - std::ssize(einsum.summed), order->end());
  for (size_t index = 0; index < terms.size(); ++index) {
    einsum.operands.push_back(line_up(*tensors[index], labels[index], *order));
  }
  return einsum;
}

}  // namespace fxfit
