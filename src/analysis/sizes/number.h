#pragma once

#include <cstdint>
#include <optional>

#include "fxfit/model/expression.h"

namespace fxfit {

// The value of a size expression. Sizes are integers, but interpolation and the like reach them through floats.
struct Number {
  std::optional<int64_t> integer;
  double real = 0;

  static Number of_integer(int64_t value) { return {value, static_cast<double>(value)}; }
  static Number of_condition(bool holds) { return of_integer(holds ? 1 : 0); }
  static Number of_real(double value);

  friend bool operator<(Number a, Number b) {
    return a.integer && b.integer ? *a.integer < *b.integer : a.real < b.real;
  }
};

// Python's arithmetic. Empty where it has no result, as for a division by zero. Throws Overflow past 63 bits.
std::optional<Number> compute(ExprOp op, Number a);
std::optional<Number> compute(ExprOp op, Number a, Number b);

}  // namespace fxfit
