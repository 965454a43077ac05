#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fxfit/core/id.h"

namespace fxfit {

using ExprId = Id<struct ExprTag>;
using SymbolId = Id<struct SymbolTag>;

// clang-format off
enum class ExprOp : uint8_t {
  kInteger, kReal, kSymbol,
  kAdd, kMul, kMin, kMax, kAnd, kOr,  // Any number of operands.
  kPow, kFloorDiv, kCeilDiv, kTrueDiv, kMod, kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual,  // Two.
  kBitAnd, kBitOr, kBitXor,  // Two.
  kFloor, kCeil, kTrunc, kRound, kAbs, kLog2, kNot, kIdentity,  // One.
  kWhere,   // Condition, then, else.
  kOpaque,  // A function that is not known here, or with no operands a size that the file does not give.
};
// clang-format on

// A symbolic size. Operands come before the expressions that use them, so one pass evaluates them all.
struct Expr {
  ExprOp op = ExprOp::kOpaque;
  int64_t integer = 0;
  double real = 0;
  SymbolId symbol = {};
  Range operands = {};
  std::optional<int64_t> hint = {};  // Its value in the traced example.
};

// A size that varies, with the range that the file gives it.
struct Symbol {
  std::string name;
  std::optional<int64_t> min = {};
  std::optional<int64_t> max = {};
  bool is_only_a_stride = false;  // An input has it as a stride, and none as a size.
};

// All the symbolic sizes of a graph.
struct Expressions {
  IdVector<ExprId, Expr> nodes;
  std::vector<ExprId> operands;
  IdVector<SymbolId, Symbol> symbols;

  const Expr& operator[](ExprId id) const { return nodes[id]; }
  [[nodiscard]] std::span<const ExprId> operands_of(ExprId id) const { return nodes[id].operands.of(operands); }
};

}  // namespace fxfit
