#include "analysis/compiled/sized_program.h"

#include <algorithm>

#include "fxfit/analysis/symbol_binding.h"
#include "fxfit/core/error.h"
#include "fxfit/core/layout.h"
#include "fxfit/core/text.h"

namespace fxfit {

SizedProgram::SizedProgram(const Program& program, const Settings& settings, const SizedProgram* forward)
    : program_(&program) {
  const Expressions& expressions = program.expressions;
  IdVector<SymbolId, std::optional<int64_t>> examples(expressions.symbols.size());
  for (const Expr& expr : expressions.nodes) {
    if (expr.op == ExprOp::kSymbol) examples[expr.symbol] = expr.hint;
  }
  for (const SymbolId id : expressions.symbols.ids()) {
    const std::string& name = expressions.symbols[id].name;
    std::optional<int64_t> value;
    for (const DimBinding& dim : settings.dims) {
      if (dim.symbol == name) value = dim.size;
    }
    const bool is_given = value.has_value();
    if (!value && examples[id]) dims_at_example_.push_back(name);
    if (!value && forward != nullptr && forward->dims_.contains(name)) value = forward->dims_.at(name);
    symbols_.values.add(value ? value : examples[id]);
    symbols_.is_traced.add(!value || !examples[id] || value == examples[id]);
    symbols_.is_bound.add(!is_given && !examples[id]);
  }
  apply_bounds();
  for (const SymbolId id : expressions.symbols.ids()) dims_[expressions.symbols[id].name] = symbols_.values[id];
}

// A bound may be in terms of another such symbol, and each pass resolves one more link.
void SizedProgram::apply_bounds() {
  constexpr size_t kPasses = 8;
  const auto given = symbols_.values;
  for (size_t pass = 0; pass <= kPasses; ++pass) {
    integers_ = evaluate_expressions(program_->expressions, symbols_);
    bool has_changed = false;
    for (const auto& [symbol, bound] : program_->bounds) {
      std::optional<int64_t>& value = symbols_.values[symbol];
      if (pass == kPasses || given[symbol] || !integers_[bound] || (value && *value <= *integers_[bound])) continue;
      value = integers_[bound];
      has_changed = true;
    }
    if (!has_changed) return;
  }
}

SizedProgram::Shape SizedProgram::evaluate(Range sizes) const {
  std::vector<int64_t> values;
  values.reserve(sizes.size());
  for (const ExprId size : sizes.of(program_->expressions.operands)) {
    const std::optional<int64_t> value = integers_[size];
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

SizedProgram::Shape SizedProgram::shape(const ProgramTensor& tensor) const {
  if (tensor.sizes) return evaluate(*tensor.sizes);
  const std::optional<SymbolicLayout>& layout = program_->allocations[tensor.allocation].layout;
  return layout ? evaluate(layout->sizes) : std::nullopt;
}

Bytes SizedProgram::bytes(AllocationId id) const {
  const Allocation& allocation = program_->allocations[id];
  if (!allocation.layout) return Bytes::unknown();
  const Shape sizes = evaluate(allocation.layout->sizes);
  const Shape strides = evaluate(allocation.layout->strides);
  if (!sizes || !strides) return Bytes::unknown();
  try {
    const auto is_negative = [](int64_t value) { return value < 0; };
    if (std::ranges::any_of(*sizes, is_negative) || std::ranges::any_of(*strides, is_negative)) {
      fail("at these sizes it has a negative size or stride");
    }
    return allocation.dtype.bytes_for(strides->empty() ? element_count(*sizes) : storage_elements(*sizes, *strides));
  } catch (const Error& error) {
    throw error.at(fmt::format("line {}: {}", allocation.line, excerpt(allocation.name)));
  }
}

ProgramUnknown SizedProgram::why_unknown(AllocationId id) const {
  using Cause = ProgramUnknown::Cause;
  const Allocation& allocation = program_->allocations[id];
  const std::string& name = allocation.name.empty() ? allocation.op : allocation.name;
  if (!allocation.layout) return {Cause::kSize, allocation.line, name};
  const Expressions& expressions = program_->expressions;
  for (const Range range : {allocation.layout->sizes, allocation.layout->strides}) {
    for (const ExprId size : range.of(expressions.operands)) {
      if (integers_[size]) continue;
      for (const SymbolId symbol : symbols_in(expressions, {&size, 1})) {
        if (!symbols_.values[symbol]) return {Cause::kSymbol, allocation.line, expressions.symbols[symbol].name};
      }
      return {expressions[size].hint ? Cause::kExampleOnly : Cause::kSize, allocation.line, name};
    }
  }
  return {Cause::kDType, allocation.line, name};
}

}  // namespace fxfit
