#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "fxfit/model/expression.h"

namespace fxfit {

// What sympy or Python means by a function or an operator in a symbolic size. Empty for any other name, and for the
// wrong number of operands.
inline std::optional<ExprOp> size_function(std::string_view name, size_t operands) {
  using enum ExprOp;
  using Entry = std::pair<std::string_view, ExprOp>;
  // clang-format off
  static constexpr auto kFunctions = std::to_array<Entry>({
      {"*", kMul}, {"Mul", kMul}, {"+", kAdd}, {"Add", kAdd}, {"min", kMin}, {"Min", kMin}, {"max", kMax},
      {"Max", kMax}, {"//", kFloorDiv}, {"FloorDiv", kFloorDiv}, {"CleanDiv", kFloorDiv}, {"CeilDiv", kCeilDiv},
      {"/", kTrueDiv}, {"IntTrueDiv", kTrueDiv}, {"FloatTrueDiv", kTrueDiv}, {"Rational", kTrueDiv},
      {"%", kMod}, {"Mod", kMod}, {"PythonMod", kMod},
      {"**", kPow}, {"math.pow", kPow}, {"Pow", kPow}, {"PowByNatural", kPow}, {"FloatPow", kPow},
      {"math.floor", kFloor}, {"floor", kFloor}, {"FloorToInt", kFloor},
      {"math.ceil", kCeil}, {"ceiling", kCeil}, {"CeilToInt", kCeil},
      {"int", kTrunc}, {"math.trunc", kTrunc}, {"TruncToInt", kTrunc}, {"TruncToFloat", kTrunc},
      {"round", kRound}, {"RoundToInt", kRound}, {"abs", kAbs}, {"Abs", kAbs}, {"OpaqueUnaryFn_log2", kLog2},
      {"float", kIdentity}, {"torch.sym_float", kIdentity}, {"ToFloat", kIdentity}, {"Identity", kIdentity},
      {"==", kEqual}, {"Equality", kEqual}, {"!=", kNotEqual}, {"Unequality", kNotEqual},
      {"<", kLess}, {"StrictLessThan", kLess}, {"<=", kLessEqual}, {"LessThan", kLessEqual},
      {">", kGreater}, {"StrictGreaterThan", kGreater}, {">=", kGreaterEqual}, {"GreaterThan", kGreaterEqual},
      {"BitwiseFn_bitwise_and", kBitAnd}, {"BitwiseFn_bitwise_or", kBitOr}, {"BitwiseFn_bitwise_xor", kBitXor},
      {"and", kAnd}, {"And", kAnd}, {"or", kOr}, {"Or", kOr}, {"not", kNot}, {"Not", kNot}, {"Where", kWhere}});
  // clang-format on
  const auto* found = std::ranges::find(kFunctions, name, &Entry::first);
  if (found == kFunctions.end() || operands == 0) return std::nullopt;
  const ExprOp op = found->second;
  const size_t wanted = op <= kOr ? operands : op <= kBitXor ? 2 : op <= kIdentity ? 1 : 3;
  return operands == wanted ? std::optional(op) : std::nullopt;
}

}  // namespace fxfit
