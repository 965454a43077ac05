#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "analysis/sizes/number.h"
#include "fxfit/analysis/bound_sizes.h"

namespace fxfit {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The values that an expression can take, whatever the data. Mostly it is one point.
struct Interval {
  Number low;
  Number high;

  static Interval at(Number point) { return {point, point}; }
  [[nodiscard]] bool is_point() const { return !(low < high); }
};

using Result = std::optional<Interval>;

void include(Result& interval, std::optional<Number> value) {
  if (!value || std::isnan(value->real)) return;
  interval =
      interval ? Interval{std::min(interval->low, *value), std::max(interval->high, *value)} : Interval::at(*value);
}

// Between these points each operation only rises or only falls, apart from those that combine() names.
absl::InlinedVector<Number, 5> turning_points(Interval interval) {
  if (interval.is_point()) return {interval.low};
  absl::InlinedVector<Number, 5> points{interval.low, interval.high};
  for (const int64_t turn : {-1, 0, 1}) {
    const Number point = Number::of_integer(turn);
    if (interval.low < point && point < interval.high) points.push_back(point);
  }
  return points;
}

Result combine(ExprOp op, Interval a) {
  Result result;
  for (Number point : turning_points(a)) include(result, compute(op, point));
  return result;
}

Result from_zero_to(std::optional<Number> high) {
  return high ? Result(Interval{Number::of_integer(0), *high}) : std::nullopt;
}

Result combine(ExprOp op, Interval a, Interval b) {
  if (!a.is_point() || !b.is_point()) {
    const bool a_is_natural = a.low.real >= 0;
    const bool b_is_natural = b.low.real >= 0;
    switch (op) {
      case ExprOp::kEqual:
      case ExprOp::kNotEqual: return from_zero_to(Number::of_integer(1));
      case ExprOp::kMod: {
        if (!b_is_natural) return std::nullopt;
        const Number largest = *compute(ExprOp::kAdd, b.high, Number::of_integer(-1));
        return from_zero_to(a_is_natural ? std::min(a.high, largest) : largest);
      }
      case ExprOp::kBitAnd:
        if (a_is_natural && b_is_natural) return from_zero_to(std::min(a.high, b.high));
        return a_is_natural || b_is_natural ? from_zero_to(a_is_natural ? a.high : b.high) : std::nullopt;
      case ExprOp::kBitOr:
      case ExprOp::kBitXor:
        return a_is_natural && b_is_natural ? from_zero_to(compute(ExprOp::kAdd, a.high, b.high)) : std::nullopt;
      case ExprOp::kPow:
        if (!a_is_natural && !b.is_point()) return std::nullopt;
        break;
      default: break;
    }
  }
  Result result;
  for (Number left : turning_points(a)) {
    for (Number right : turning_points(b)) include(result, compute(op, left, right));
  }
  return result;
}

Result choose(Interval condition, Result then, Result otherwise) {
  if (condition.is_point()) return condition.low.real != 0 ? then : otherwise;
  if (!then || !otherwise) return std::nullopt;
  return Interval{std::min(then->low, otherwise->low), std::max(then->high, otherwise->high)};
}

Result apply(ExprOp op, std::span<const ExprId> operands, const IdVector<ExprId, Result>& results) {
  Result result = results[operands[0]];
  if (!result) return std::nullopt;
  if (op == ExprOp::kWhere) {
    return operands.size() == 3 ? choose(*result, results[operands[1]], results[operands[2]]) : std::nullopt;
  }
  if (operands.size() == 1) return op <= ExprOp::kOr ? result : combine(op, *result);
  for (ExprId operand : operands.subspan(1)) {
    if (!result || !results[operand]) return std::nullopt;
    result = combine(op, *result, *results[operand]);
  }
  return result;
}

Result range_of(SymbolId id, const Symbol& symbol, const SymbolValues& symbols) {
  const std::optional<int64_t> value = symbols.values[id];
  if (id.index >= symbols.is_bound.size() || !symbols.is_bound[id] || (!symbol.min && !symbol.max)) {
    return value ? Result(Interval::at(Number::of_integer(*value))) : std::nullopt;
  }
  return Interval{symbol.min ? Number::of_integer(*symbol.min) : Number::of_real(-kInfinity),
                  value ? Number::of_integer(*value) : Number::of_real(kInfinity)};
}

}  // namespace

IdVector<ExprId, std::optional<int64_t>> evaluate_expressions(const Expressions& expressions,
                                                              const SymbolValues& symbols) {
  IdVector<ExprId, Result> results(expressions.nodes.size());
  IdVector<ExprId, bool> is_traced(expressions.nodes.size(), true);
  IdVector<ExprId, std::optional<int64_t>> integers(expressions.nodes.size());
  const bool all_traced =
      std::find(symbols.is_traced.begin(), symbols.is_traced.end(), false) == symbols.is_traced.end();
  for (ExprId id : expressions.nodes.ids()) {
    const Expr& expr = expressions[id];
    Result& result = results[id];
    if (expr.op == ExprOp::kInteger) {
      result = Interval::at(Number::of_integer(expr.integer));
    } else if (expr.op == ExprOp::kReal) {
      result = Interval::at(Number::of_real(expr.real));
    } else if (expr.op == ExprOp::kSymbol) {
      is_traced[id] = symbols.is_traced[expr.symbol];
      result = range_of(expr.symbol, expressions.symbols[expr.symbol], symbols);
    } else if (expr.operands.empty()) {
      is_traced[id] = all_traced;  // It could not be read, so it may depend on any symbol.
    } else {
      for (ExprId operand : expressions.operands_of(id)) is_traced[id] = is_traced[id] && is_traced[operand];
      result = apply(expr.op, expressions.operands_of(id), results);
    }
    if (!result && is_traced[id] && expr.hint) result = Interval::at(Number::of_integer(*expr.hint));
    if (result) integers[id] = result->high.integer;
  }
  return integers;
}

}  // namespace fxfit
