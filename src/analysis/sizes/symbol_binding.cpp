#include "fxfit/analysis/symbol_binding.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "analysis/sizes/signature.h"
#include "fxfit/core/error.h"
#include "fxfit/core/text.h"
#include "fxfit/core/units.h"

namespace fxfit {
namespace {

// Each one costs a few passes over all the expressions.
constexpr size_t kDerivedSizesSolved = 64;

// An input's size, and what it must come to.
struct Equation {
  ExprId size;
  int64_t value;
  std::string place;
};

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
    if (changed && graph_.has_unchecked_guards) {
      binding_.warnings.emplace_back(
          "the export has guards on its input sizes that were not checked; the figures hold "
          "only if the sizes given pass them");
    }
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
        if (expressions_[size].hint) equations.push_back({size, *expressions_[size].hint, ""});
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
    const std::string option = fmt::format("--shape {}={}", excerpt(shape.input), format_shape(shape.sizes));
    const ValueId input = find_input(shape.input);
    if (!input) return;
    const TypeId type = graph_.values[input].type;
    if (!type) fail("{}: the file gives that input no shape, so nothing depends on it", option);
    const std::span<const ExprId> sizes = graph_.sizes_of(type);
    if (sizes.size() != shape.sizes.size())
      fail("{}: the input has {}", option, format_count(std::ssize(sizes), "dimension"));
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      equations.push_back({sizes[dim], shape.sizes[dim], fmt::format("{}: dimension {}", option, dim)});
    }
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
      if (!size) fail("{} has no name in the file, so other sizes do not follow from it", equation.place);
      if (expressions_[equation.size].op == ExprOp::kInteger) {
        fail("{} is static, fixed at {}; export again with that dimension dynamic", equation.place, *size);
      }
      fail("{} cannot be {}: it follows other sizes, which make it {}", equation.place, equation.value, *size);
    }
  }

  void warn_outside_range(const Symbol& symbol, int64_t value) {
    // Export records 2 as the least size, though the program takes 1 as well.
    const bool below = symbol.min && value < *symbol.min && value != 1;
    if (!below && !(symbol.max && value > *symbol.max)) return;
    binding_.warnings.push_back(fmt::format(
        "{} = {} is {} the export's range, which {} at {}; the figures assume that "
        "the graph is the same there",
        symbol.name, value, below ? "below" : "above", below ? "starts" : "ends", below ? *symbol.min : *symbol.max));
  }

  void note_upper_bounds(const Settings& settings, const IdVector<SymbolId, std::optional<int64_t>>& traced) {
    std::vector<std::string> bounds;
    for (SymbolId id : expressions_.symbols.ids()) {
      const Symbol& symbol = expressions_.symbols[id];
      const bool given = std::any_of(settings.dims.begin(), settings.dims.end(),
                                     [&](const DimBinding& dim) { return dim.symbol == symbol.name; });
      if (!traced[id] && !given && symbol.max && values_[id] == symbol.max) {
        bounds.push_back(fmt::format("{}={}", symbol.name, *symbol.max));
      }
    }
    if (bounds.empty()) return;
    const std::vector<std::string_view> views(bounds.begin(), bounds.end());
    binding_.notes.push_back(
        fmt::format("data-dependent sizes are at their upper bounds ({}); --dim sets them", list_some(views)));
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
  const std::vector<std::string> inputs = name_signature(graph).inputs;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!graph.user_inputs[index]) continue;
    names.inputs.push_back(inputs[index]);
    names.placeholders.emplace_back(graph.name_of(graph.user_inputs[index]));
  }
  for (const Symbol& symbol : graph.expressions.symbols) names.symbols.push_back(symbol.name);
  return names;
}

std::vector<SymbolId> symbols_in(const Expressions& expressions, std::span<const ExprId> roots) {
  std::vector<SymbolId> symbols;
  std::vector<ExprId> pending(roots.begin(), roots.end());
  absl::flat_hash_set<ExprId> seen;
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

}  // namespace fxfit
