#include <algorithm>
#include <cmath>

#include "fxfit/analysis/bound_sizes.h"

namespace fxfit {
namespace {

// Sizes are integers, but interpolation and the like reach them through floats.
struct Number {
  std::optional<int64_t> integer;
  double real;

  static Number of_integer(int64_t value) { return {value, static_cast<double>(value)}; }
  static Number of_condition(bool holds) { return of_integer(holds ? 1 : 0); }
  static Number of_real(double value) {
    constexpr double kLargestExact = 0x1p53;
    const bool whole = std::abs(value) <= kLargestExact && value == std::floor(value);
    return {whole ? std::optional(static_cast<int64_t>(value)) : std::nullopt, value};
  }
};

using Result = std::optional<Number>;

bool less(Number a, Number b) { return a.integer && b.integer ? *a.integer < *b.integer : a.real < b.real; }

int64_t checked_pow(int64_t base, int64_t exponent) {
  if (base >= -1 && base <= 1 && exponent > 0) return exponent % 2 == 0 ? base * base : base;
  int64_t power = 1;
  for (int64_t done = 0; done < exponent; ++done) power = checked_mul(power, base);
  return power;
}

Result integer_arithmetic(ExprOp op, int64_t a, int64_t b) {
  switch (op) {
    case ExprOp::kAdd: return Number::of_integer(checked_add(a, b));
    case ExprOp::kMul: return Number::of_integer(checked_mul(a, b));
    case ExprOp::kPow: return b >= 0 ? Result(Number::of_integer(checked_pow(a, b))) : std::nullopt;
    case ExprOp::kFloorDiv: return Number::of_integer(floor_div(a, b));
    case ExprOp::kCeilDiv: return Number::of_integer(ceil_div(a, b));
    case ExprOp::kMod: return Number::of_integer(checked_sub(a, checked_mul(floor_div(a, b), b)));
    default: return std::nullopt;
  }
}

Result binary(ExprOp op, Number a, Number b) {
  const bool divides =
      op == ExprOp::kFloorDiv || op == ExprOp::kCeilDiv || op == ExprOp::kTrueDiv || op == ExprOp::kMod;
  if (divides && b.real == 0) return std::nullopt;
  if (a.integer && b.integer) {
    if (Result exact = integer_arithmetic(op, *a.integer, *b.integer)) return exact;
  }
  switch (op) {
    case ExprOp::kAdd: return Number::of_real(a.real + b.real);
    case ExprOp::kMul: return Number::of_real(a.real * b.real);
    case ExprOp::kPow: return Number::of_real(std::pow(a.real, b.real));
    case ExprOp::kFloorDiv: return Number::of_real(std::floor(a.real / b.real));
    case ExprOp::kCeilDiv: return Number::of_real(std::ceil(a.real / b.real));
    case ExprOp::kTrueDiv: return Number::of_real(a.real / b.real);
    case ExprOp::kMod: return Number::of_real(a.real - std::floor(a.real / b.real) * b.real);
    case ExprOp::kMin: return less(b, a) ? b : a;
    case ExprOp::kMax: return less(a, b) ? b : a;
    case ExprOp::kAnd: return Number::of_condition(a.real != 0 && b.real != 0);
    case ExprOp::kOr: return Number::of_condition(a.real != 0 || b.real != 0);
    case ExprOp::kEqual: return Number::of_condition(!less(a, b) && !less(b, a));
    case ExprOp::kNotEqual: return Number::of_condition(less(a, b) || less(b, a));
    case ExprOp::kLess: return Number::of_condition(less(a, b));
    case ExprOp::kLessEqual: return Number::of_condition(!less(b, a));
    case ExprOp::kGreater: return Number::of_condition(less(b, a));
    case ExprOp::kGreaterEqual: return Number::of_condition(!less(a, b));
    default: return std::nullopt;
  }
}

Result unary(ExprOp op, Number a) {
  switch (op) {
    case ExprOp::kFloor: return a.integer ? a : Number::of_real(std::floor(a.real));
    case ExprOp::kCeil: return a.integer ? a : Number::of_real(std::ceil(a.real));
    case ExprOp::kTrunc: return a.integer ? a : Number::of_real(std::trunc(a.real));
    case ExprOp::kRound: return a.integer ? a : Number::of_real(std::nearbyint(a.real));  // Ties to even, as Python.
    case ExprOp::kAbs: return a.real < 0 ? binary(ExprOp::kMul, a, Number::of_integer(-1)) : a;
    case ExprOp::kNot: return Number::of_condition(a.real == 0);
    case ExprOp::kIdentity: return a;
    default: return std::nullopt;
  }
}

Result apply(ExprOp op, std::span<const ExprId> operands, const IdVector<ExprId, Result>& results) {
  if (!results[operands[0]]) return std::nullopt;
  Result result = results[operands[0]];
  if (op == ExprOp::kWhere) return operands.size() == 3 ? results[operands[result->real != 0 ? 1 : 2]] : std::nullopt;
  if (operands.size() == 1) return op <= ExprOp::kOr ? result : unary(op, *result);
  for (ExprId operand : operands.subspan(1)) {
    if (!result || !results[operand]) return std::nullopt;
    result = binary(op, *result, *results[operand]);
  }
  return result;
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
      result = Number::of_integer(expr.integer);
    } else if (expr.op == ExprOp::kReal) {
      result = Number::of_real(expr.real);
    } else if (expr.op == ExprOp::kSymbol) {
      is_traced[id] = symbols.is_traced[expr.symbol];
      if (symbols.values[expr.symbol]) result = Number::of_integer(*symbols.values[expr.symbol]);
    } else if (expr.operands.empty()) {
      is_traced[id] = all_traced;  // It could not be read, so it may depend on any symbol.
    } else {
      for (ExprId operand : expressions.operands_of(id)) is_traced[id] = is_traced[id] && is_traced[operand];
      result = apply(expr.op, expressions.operands_of(id), results);
    }
    if (!result && is_traced[id] && expr.hint) result = Number::of_integer(*expr.hint);
    if (result) integers[id] = result->integer;
  }
  return integers;
}

}  // namespace fxfit
