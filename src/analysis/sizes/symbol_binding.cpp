#include "fxfit/analysis/symbol_binding.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "analysis/sizes/signature.h"

namespace fxfit {
namespace {

// Each one costs a few passes over all the expressions.
constexpr size_t kDerivedSizesSolved = 64;

// An input's size, and what it must come to.
struct Equation {
  ExprId size;
  int64_t value;
  const ShapeBinding* shape = nullptr;  // That asks for it, with the dimension.
  size_t dimension = 0;
};

using Cause = ShapeRefused::Cause;

[[noreturn]] void refuse(const ShapeBinding& shape, Cause cause, size_t dimension = 0, int64_t actual = 0) {
  throw Refusal(ShapeRefused{shape.input, shape.sizes, cause, dimension, actual});
}

std::vector<SymbolId> unseen_symbols_in(const Expressions& expressions, std::span<const ExprId> roots,
                                        absl::flat_hash_set<ExprId>& seen) {
  std::vector<SymbolId> symbols;
  std::vector<ExprId> pending(roots.begin(), roots.end());
  while (!pending.empty()) {
    const ExprId id = pending.back();
    pending.pop_back();
    if (!seen.insert(id).second) continue;
    if (expressions[id].op == ExprOp::kSymbol) symbols.push_back(expressions[id].symbol);
    for (ExprId operand : expressions.operands_of(id)) pending.push_back(operand);
  }
  std::sort(symbols.begin(), symbols.end());
  return symbols;
}

// Solves the given shapes for the symbols, and fills in the rest.
class Binder {
 public:
  Binder(const Graph& graph, std::span<const std::string> input_names)
      : graph_(graph), expressions_(graph.expressions), input_names_(input_names), values_(binding_.symbols.values) {
    values_.resize(expressions_.symbols.size());
    binding_.symbols.is_traced.resize(expressions_.symbols.size());
  }

  SymbolBinding bind(const Settings& settings) {
    const auto traced = traced_values();
    for (const DimBinding& dim : settings.dims) {
      if (const SymbolId symbol = find_symbol(dim)) values_[symbol] = dim.size;
    }
    std::vector<Equation> equations;
    for (const ShapeBinding& shape : settings.shapes) add_equations(shape, equations);
    solve(equations);
    note_examples_kept(traced, /*has_shape=*/!equations.empty());

    bool changed = false;
    for (SymbolId id : expressions_.symbols.ids()) {
      const Symbol& symbol = expressions_.symbols[id];
      if (values_[id] && values_[id] != traced[id]) {
        changed = true;
        warn_outside_range(symbol, *values_[id]);
      }
      if (!values_[id]) values_[id] = traced[id];
      binding_.symbols.is_traced[id] = values_[id] == traced[id];
      binding_.symbols.is_bound.add(!values_[id]);
      if (!values_[id]) values_[id] = symbol.max;
    }
    verify(equations);
    note_upper_bounds(settings, traced);
    if (changed && graph_.has_unchecked_guards) binding_.findings.emplace_back(UncheckedGuards());
    return std::move(binding_);
  }

 private:
  // A symbol that only occurs as "2*s0" has no hint of its own.
  IdVector<SymbolId, std::optional<int64_t>> traced_values() {
    for (const Expr& expr : expressions_.nodes) {
      if (expr.op == ExprOp::kSymbol) values_[expr.symbol] = expr.hint;
    }
    std::vector<Equation> equations;
    for (ValueId input : graph_.user_inputs) {
      if (!input || !graph_.values[input].type) continue;
      for (ExprId size : graph_.sizes_of(graph_.values[input].type)) {
        if (expressions_[size].hint) equations.push_back({size, *expressions_[size].hint});
      }
    }
    solve(equations);
    return std::exchange(values_, IdVector<SymbolId, std::optional<int64_t>>(values_.size()));
  }

  [[nodiscard]] SymbolId find_symbol(const DimBinding& dim) const {
    for (SymbolId id : expressions_.symbols.ids()) {
      if (expressions_.symbols[id].name == dim.symbol) return id;
    }
    return {};
  }

  [[nodiscard]] ValueId find_input(const std::string& name) const {
    for (size_t index = 0; index < graph_.user_inputs.size(); ++index) {
      const ValueId input = graph_.user_inputs[index];
      if (input && (input_names_[index] == name || graph_.name_of(input) == name)) return input;
    }
    return {};
  }

  void add_equations(const ShapeBinding& shape, std::vector<Equation>& equations) const {
    const ValueId input = find_input(shape.input);
    if (!input) return;
    const TypeId type = graph_.values[input].type;
    if (!type) refuse(shape, Cause::kNoShape);
    const std::span<const ExprId> sizes = graph_.sizes_of(type);
    if (sizes.size() != shape.sizes.size()) refuse(shape, Cause::kOtherRank, 0, std::ssize(sizes));
    for (size_t dim = 0; dim < sizes.size(); ++dim) equations.push_back({sizes[dim], shape.sizes[dim], &shape, dim});
  }

  // Binds what it can and leaves contradictions to verify(). Export allows only linear sizes in inputs.
  void solve(const std::vector<Equation>& equations) {
    for (const Equation& equation : equations) {
      const Expr& size = expressions_[equation.size];
      if (size.op == ExprOp::kSymbol && !values_[size.symbol]) values_[size.symbol] = equation.value;
    }
    size_t solved = 0;
    for (const Equation& equation : equations) {
      if (expressions_[equation.size].operands.empty()) continue;
      if (++solved > kDerivedSizesSolved) return;
      std::vector<SymbolId> free = symbols_in(expressions_, {&equation.size, 1});
      std::erase_if(free, [&](SymbolId id) { return values_[id].has_value(); });
      if (free.size() == 1) solve_linear(equation, free[0]);
    }
  }

  void solve_linear(const Equation& equation, SymbolId symbol) {
    const auto size_at = [&](int64_t value) {
      values_[symbol] = value;
      return evaluate_expressions(expressions_, binding_.symbols)[equation.size];
    };
    const std::optional<int64_t> at_one = size_at(1);
    const std::optional<int64_t> at_two = size_at(2);
    values_[symbol].reset();
    if (!at_one || !at_two || *at_one == *at_two) return;
    const int64_t steps = floor_div(checked_sub(equation.value, *at_one), checked_sub(*at_two, *at_one));
    values_[symbol] = std::max<int64_t>(checked_add(steps, 1), 0);
  }

  void verify(const std::vector<Equation>& equations) const {
    if (equations.empty()) return;
    const auto sizes = evaluate_expressions(expressions_, binding_.symbols);
    for (const Equation& equation : equations) {
      const std::optional<int64_t> size = sizes[equation.size];
      if (size == equation.value) continue;
      const bool is_static = expressions_[equation.size].op == ExprOp::kInteger;
      const Cause cause = !size ? Cause::kUnnamed : is_static ? Cause::kStatic : Cause::kFollowsOthers;
      refuse(*equation.shape, cause, equation.dimension, size.value_or(0));
    }
  }

  void warn_outside_range(const Symbol& symbol, int64_t value) {
    // Export records 2 as the least size, though the program takes 1 as well.
    const bool below = symbol.min && value < *symbol.min && value != 1;
    if (!below && !(symbol.max && value > *symbol.max)) return;
    binding_.findings.emplace_back(OutsideExportedRange{{symbol.name, value}, below ? *symbol.min : *symbol.max});
  }

  // While only the given symbols have values. At most one finding for an input, and for a symbol.
  void note_examples_kept(const IdVector<SymbolId, std::optional<int64_t>>& traced, bool has_shape) {
    bool some_are_given = has_shape;
    for (SymbolId id : expressions_.symbols.ids()) some_are_given = some_are_given || (values_[id] && traced[id]);
    absl::flat_hash_set<ExprId> seen;
    for (size_t index = 0; index < std::min(input_names_.size(), graph_.user_inputs.size()); ++index) {
      const ValueId input = graph_.user_inputs[index];
      if (!input || !graph_.values[input].type) continue;
      std::optional<Finding> finding;
      for (SymbolId id : unseen_symbols_in(expressions_, graph_.sizes_of(graph_.values[input].type), seen)) {
        if (values_[id] || !traced[id]) continue;
        const Symbol& symbol = expressions_.symbols[id];
        if (some_are_given) {
          finding = InputLeftUnbound{input_names_[index], {symbol.name, *traced[id]}};
        } else if (symbol.max && *symbol.max > *traced[id]) {
          finding = BelowDeclaredMaximum{input_names_[index], {symbol.name, *traced[id]}, *symbol.max};
        }
      }
      if (finding) binding_.findings.push_back(std::move(*finding));
    }
  }

  void note_upper_bounds(const Settings& settings, const IdVector<SymbolId, std::optional<int64_t>>& traced) {
    AtUpperBounds bounds;
    for (SymbolId id : expressions_.symbols.ids()) {
      const Symbol& symbol = expressions_.symbols[id];
      const bool given = std::any_of(settings.dims.begin(), settings.dims.end(),
                                     [&](const DimBinding& dim) { return dim.symbol == symbol.name; });
      if (!traced[id] && !given && symbol.max && values_[id] == symbol.max) {
        bounds.symbols.push_back({symbol.name, *symbol.max});
      }
    }
    if (!bounds.symbols.empty()) binding_.findings.emplace_back(std::move(bounds));
  }

  const Graph& graph_;
  const Expressions& expressions_;
  std::span<const std::string> input_names_;
  SymbolBinding binding_;
  IdVector<SymbolId, std::optional<int64_t>>& values_;
};

}  // namespace

SymbolBinding bind_symbols(const Graph& graph, std::span<const std::string> input_names, const Settings& settings) {
  return Binder(graph, input_names).bind(settings);
}

BindableNames bindable_names(const Graph& graph) {
  BindableNames names;
  const std::vector<std::string> inputs = name_inputs(graph);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!graph.user_inputs[index]) continue;
    names.inputs.push_back(inputs[index]);
    names.placeholders.emplace_back(graph.name_of(graph.user_inputs[index]));
  }
  for (const Symbol& symbol : graph.expressions.symbols) names.symbols.push_back(symbol.name);
  return names;
}

std::vector<SymbolId> symbols_in(const Expressions& expressions, std::span<const ExprId> roots) {
  absl::flat_hash_set<ExprId> seen;
  return unseen_symbols_in(expressions, roots, seen);
}

}  // namespace fxfit
