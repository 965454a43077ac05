#include "analysis/sizes/number.h"

#include <cmath>

#include "fxfit/core/checked.h"

namespace fxfit {
namespace {

using MaybeNumber = std::optional<Number>;

int64_t checked_pow(int64_t base, int64_t exponent) {
  if (base >= -1 && base <= 1 && exponent > 0) return exponent % 2 == 0 ? base * base : base;
  int64_t power = 1;
  for (int64_t done = 0; done < exponent; ++done) power = checked_mul(power, base);
  return power;
}

MaybeNumber integer_arithmetic(ExprOp op, int64_t a, int64_t b) {
  switch (op) {
    case ExprOp::kAdd: return Number::of_integer(checked_add(a, b));
    case ExprOp::kMul: return Number::of_integer(checked_mul(a, b));
    case ExprOp::kPow: return b >= 0 ? MaybeNumber(Number::of_integer(checked_pow(a, b))) : std::nullopt;
    case ExprOp::kFloorDiv: return Number::of_integer(floor_div(a, b));
    case ExprOp::kCeilDiv: return Number::of_integer(ceil_div(a, b));
    case ExprOp::kBitAnd: return Number::of_integer(a & b);
    case ExprOp::kBitOr: return Number::of_integer(a | b);
    case ExprOp::kBitXor: return Number::of_integer(a ^ b);
    case ExprOp::kMod: return Number::of_integer(checked_sub(a, checked_mul(floor_div(a, b), b)));
    default: return std::nullopt;
  }
}

}  // namespace

Number Number::of_real(double value) {
  constexpr double kLargestExact = 0x1p53;
  const bool whole = std::abs(value) <= kLargestExact && value == std::floor(value);
  return {whole ? std::optional(static_cast<int64_t>(value)) : std::nullopt, value};
}

MaybeNumber compute(ExprOp op, Number a, Number b) {
  const bool divides =
      op == ExprOp::kFloorDiv || op == ExprOp::kCeilDiv || op == ExprOp::kTrueDiv || op == ExprOp::kMod;
  if (divides && b.real == 0) return std::nullopt;
  if (a.integer && b.integer) {
    if (MaybeNumber exact = integer_arithmetic(op, *a.integer, *b.integer)) return exact;
  }
  switch (op) {
    case ExprOp::kAdd: return Number::of_real(a.real + b.real);
    case ExprOp::kMul: return Number::of_real(a.real * b.real);
    case ExprOp::kPow: return Number::of_real(std::pow(a.real, b.real));
    case ExprOp::kFloorDiv: return Number::of_real(std::floor(a.real / b.real));
    case ExprOp::kCeilDiv: return Number::of_real(std::ceil(a.real / b.real));
    case ExprOp::kTrueDiv: return Number::of_real(a.real / b.real);
    case ExprOp::kMod: return Number::of_real(a.real - std::floor(a.real / b.real) * b.real);
    case ExprOp::kMin: return b < a ? b : a;
    case ExprOp::kMax: return a < b ? b : a;
    case ExprOp::kAnd: return Number::of_condition(a.real != 0 && b.real != 0);
    case ExprOp::kOr: return Number::of_condition(a.real != 0 || b.real != 0);
    case ExprOp::kEqual: return Number::of_condition(!(a < b) && !(b < a));
    case ExprOp::kNotEqual: return Number::of_condition(a < b || b < a);
    case ExprOp::kLess: return Number::of_condition(a < b);
    case ExprOp::kLessEqual: return Number::of_condition(!(b < a));
    case ExprOp::kGreater: return Number::of_condition(b < a);
    case ExprOp::kGreaterEqual: return Number::of_condition(!(a < b));
    default: return std::nullopt;
  }
}

MaybeNumber compute(ExprOp op, Number a) {
  switch (op) {
    case ExprOp::kFloor: return a.integer ? a : Number::of_real(std::floor(a.real));
    case ExprOp::kCeil: return a.integer ? a : Number::of_real(std::ceil(a.real));
    case ExprOp::kTrunc: return a.integer ? a : Number::of_real(std::trunc(a.real));
    case ExprOp::kRound: return a.integer ? a : Number::of_real(std::nearbyint(a.real));  // Ties to even, as Python.
    case ExprOp::kAbs: return a.real < 0 ? compute(ExprOp::kMul, a, Number::of_integer(-1)) : a;
    case ExprOp::kLog2: return Number::of_real(std::log2(a.real));
    case ExprOp::kNot: return Number::of_condition(a.real == 0);
    case ExprOp::kIdentity: return a;
    default: return std::nullopt;
  }
}

}  // namespace fxfit
