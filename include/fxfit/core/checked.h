#pragma once

#include <cstdint>

// Integer arithmetic that throws Overflow and never wraps.
namespace fxfit {

[[noreturn]] void fail_overflow();

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail_overflow();
  return sum;
}

inline int64_t checked_sub(int64_t a, int64_t b) {
  int64_t difference = 0;
  if (__builtin_sub_overflow(a, b, &difference)) fail_overflow();
  return difference;
}

inline int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail_overflow();
  return product;
}

// Rounds toward -inf, as Python does. The divisor is not 0.
inline int64_t floor_div(int64_t a, int64_t b) {
  if (b == -1) return checked_sub(0, a);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

// Rounds toward +inf. The divisor is not 0.
inline int64_t ceil_div(int64_t a, int64_t b) {
  if (b == -1) return checked_sub(0, a);
  return a / b + (a % b != 0 && (a < 0) == (b < 0) ? 1 : 0);
}

}  // namespace fxfit
