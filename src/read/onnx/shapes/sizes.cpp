#include "read/onnx/shapes/sizes.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <numeric>

#include "fxfit/core/checked.h"
#include "fxfit/core/limits.h"

namespace fxfit::onnx_reader {
namespace {

// Exporters write the largest integer for "to the end". Arithmetic on that would overflow once sizes are bound.
bool is_huge(int64_t value) {
  constexpr int64_t kLargest = int64_t{1} << 53;
  return value > kLargest || value < -kLargest;
}

Dims without(const Dims& sorted, const Dims& removed) {
  Dims rest;
  std::ranges::set_difference(sorted, removed, std::back_inserter(rest));
  return rest;
}

}  // namespace

std::optional<int64_t> Sizes::integer(ExprId size) const {
  if (!size || expressions()[size].op != ExprOp::kInteger) return std::nullopt;
  return expressions()[size].integer;
}

bool Sizes::is_never_negative(ExprId size) const {
  if (!size) return false;
  const Expr& expr = expressions()[size];
  if (expr.op == ExprOp::kInteger) return expr.integer >= 0;
  return expr.op == ExprOp::kSymbol || never_negative_.contains(size);
}

ExprId Sizes::apply(ExprOp op, std::span<const ExprId> operands) {
  const auto is_usable = [&](ExprId operand) { return operand && !is_huge(integer(operand).value_or(0)); };
  if (!std::ranges::all_of(operands, is_usable)) return {};
  const auto never_negative = [&](ExprId operand) { return is_never_negative(operand); };
  const ExprId result = builder_.apply(op, operands);
  if (op == ExprOp::kLog2) return result;
  if (op == ExprOp::kMax ? std::ranges::any_of(operands, never_negative)
                         : std::ranges::all_of(operands, never_negative)) {
    note_size(result);
  }
  return result;
}

Sizes::Term Sizes::term_of(ExprId size) const {
  const bool is_product = expressions()[size].op == ExprOp::kMul;
  Term term;
  for (ExprId factor : is_product ? expressions().operands_of(size) : std::span<const ExprId>(&size, 1)) {
    if (const std::optional<int64_t> value = integer(factor)) {
      term.coefficient = checked_mul(term.coefficient, *value);
    } else {
      term.factors.push_back(factor);
    }
  }
  std::ranges::sort(term.factors);
  return term;
}

ExprId Sizes::from_term(Term term) {
  if (term.factors.empty() || term.coefficient == 0) return of(term.coefficient);
  if (term.factors.size() > limits::kTensorRank) return {};
  std::ranges::sort(term.factors);
  if (term.coefficient != 1) term.factors.push_back(of(term.coefficient));
  return term.factors.size() == 1 ? term.factors[0] : apply(ExprOp::kMul, term.factors);
}

ExprId Sizes::product(std::span<const ExprId> sizes) {
  Term whole;
  for (ExprId size : sizes) {
    if (!size) return {};
    const Term term = term_of(size);
    if (__builtin_mul_overflow(whole.coefficient, term.coefficient, &whole.coefficient)) return {};
    whole.factors.insert(whole.factors.end(), term.factors.begin(), term.factors.end());
  }
  return from_term(std::move(whole));
}

ExprId Sizes::add(ExprId a, ExprId b) {
  if (!a || !b) return {};
  Term left = term_of(a);
  const Term right = term_of(b);
  if (left.coefficient == 0) return b;
  if (right.coefficient == 0) return a;
  if (left.factors != right.factors) return apply(ExprOp::kAdd, std::array{std::min(a, b), std::max(a, b)});
  if (__builtin_add_overflow(left.coefficient, right.coefficient, &left.coefficient)) return {};
  return from_term(std::move(left));
}

ExprId Sizes::floor_divide(ExprId a, ExprId b) {
  if (!a || !b) return {};
  const Term top = term_of(a);
  const Term bottom = term_of(b);
  if (bottom.coefficient == 0 || is_huge(top.coefficient) || is_huge(bottom.coefficient)) return {};
  const int64_t common = std::gcd(top.coefficient, bottom.coefficient);
  const ExprId dividend = from_term({top.coefficient / common, without(top.factors, bottom.factors)});
  const ExprId divisor = from_term({bottom.coefficient / common, without(bottom.factors, top.factors)});
  const std::optional<int64_t> x = integer(dividend);
  const std::optional<int64_t> y = integer(divisor);
  if (x && y) return of(floor_div(*x, *y));
  return y == 1 ? dividend : apply(ExprOp::kFloorDiv, std::array{dividend, divisor});
}

// The divisor is positive.
ExprId Sizes::ceil_divide(ExprId a, ExprId b) { return floor_divide(add(a, subtract(b, of(1))), b); }

ExprId Sizes::min(ExprId a, ExprId b) {
  const std::optional<int64_t> x = integer(a);
  const std::optional<int64_t> y = integer(b);
  if (x && y) return of(std::min(*x, *y));
  return a == b ? a : apply(ExprOp::kMin, std::array{std::min(a, b), std::max(a, b)});
}

ExprId Sizes::max(ExprId a, ExprId b) {
  const std::optional<int64_t> x = integer(a);
  const std::optional<int64_t> y = integer(b);
  if (x && y) return of(std::max(*x, *y));
  if (a == b || (y == 0 && is_never_negative(a))) return a;
  return apply(ExprOp::kMax, std::array{std::min(a, b), std::max(a, b)});
}

}  // namespace fxfit::onnx_reader
