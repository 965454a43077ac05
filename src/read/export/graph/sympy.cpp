#include "read/export/graph/sympy.h"

#include <absl/container/inlined_vector.h>

#include <cctype>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"
#include "read/names/size_functions.h"

namespace fxfit {
namespace {

// Reads one srepr text by recursive descent.
class SympyParser {
 public:
  SympyParser(std::string_view text, GraphBuilder& builder) : text_(text), builder_(builder) {}

  ExprId parse() {
    const ExprId expression = parse_term(0);
    if (peek() != '\0' || position_ < text_.size()) fail_here("the end");
    return expression;
  }

 private:
  using Operands = absl::InlinedVector<ExprId, 4>;

  [[noreturn]] void fail_here(std::string_view expected) const {
    fail("the symbolic size '{}' cannot be read: expected {} at character {}", excerpt(text_), expected, position_ + 1);
  }

  char peek() {
    while (position_ < text_.size() && text_[position_] == ' ') ++position_;
    return position_ < text_.size() ? text_[position_] : '\0';
  }

  bool accept(char wanted) {
    if (peek() != wanted) return false;
    ++position_;
    return true;
  }

  // A name, a number, or what is between quotes.
  std::string_view parse_word() {
    const char quote = peek();
    if (quote == '\'' || quote == '"') {
      const size_t end = text_.find(quote, ++position_);
      if (end == std::string_view::npos) fail_here("a closing quote");
      const size_t start = std::exchange(position_, end + 1);
      return text_.substr(start, end - start);
    }
    const size_t start = position_;
    while (position_ < text_.size() && (std::isalnum(static_cast<unsigned char>(text_[position_])) != 0 ||
                                        std::string_view("_.+-").find(text_[position_]) != std::string_view::npos)) {
      ++position_;
    }
    if (position_ == start) fail_here("a name or a number");
    return text_.substr(start, position_ - start);
  }

  ExprId atom(std::string_view word) {
    if (word == "true" || word == "True") return builder_.integer(1);
    if (word == "false" || word == "False") return builder_.integer(0);
    if (const auto integer = number_in<int64_t>(word)) return builder_.integer(*integer);
    if (const auto real = number_in<double>(word)) return builder_.real(*real);
    return builder_.unknown_size();
  }

  // None for a keyword argument, which only states an assumption.
  ExprId parse_term(size_t depth) {
    if (depth > limits::kNesting) fail("a symbolic size is nested more than {} deep", limits::kNesting);
    const std::string_view word = parse_word();
    if (depth > 0 && accept('=')) {
      parse_word();
      return {};
    }
    if (!accept('(')) return atom(word);
    if (word == "Symbol") {
      const ExprId symbol = builder_.symbol(parse_word());
      accept(',');
      parse_operands(depth);
      return symbol;
    }
    return call(word, parse_operands(depth));
  }

  Operands parse_operands(size_t depth) {
    Operands operands;
    while (!accept(')')) {
      if (const ExprId operand = parse_term(depth + 1)) operands.push_back(operand);
      if (!accept(',') && peek() != ')') fail_here("',' or ')'");
    }
    return operands;
  }

  ExprId call(std::string_view name, const Operands& operands) {
    if ((name == "Integer" || name == "Float") && operands.size() == 1) return operands[0];
    if (name == "OpaqueUnaryFn_sqrt" && operands.size() == 1) {
      return builder_.apply(ExprOp::kPow, std::array{operands[0], builder_.real(0.5)});
    }
    if (name == "ModularIndexing" && operands.size() == 3) {
      const ExprId quotient = builder_.apply(ExprOp::kFloorDiv, std::array{operands[0], operands[1]});
      return builder_.apply(ExprOp::kMod, std::array{quotient, operands[2]});
    }
    if (name == "Piecewise") return piecewise(operands);
    return builder_.apply(size_function(name, operands.size()).value_or(ExprOp::kOpaque), operands);
  }

  // Each case arrives as the opaque call ExprCondPair(value, condition).
  ExprId piecewise(const Operands& cases) {
    ExprId otherwise = builder_.unknown_size();
    for (auto pair = cases.rbegin(); pair != cases.rend(); ++pair) {
      const std::span<const ExprId> parts = builder_.graph().expressions.operands_of(*pair);
      if (parts.size() != 2) return builder_.apply(ExprOp::kOpaque, cases);
      otherwise = builder_.apply(ExprOp::kWhere, std::array{parts[1], parts[0], otherwise});
    }
    return otherwise;
  }

  std::string_view text_;
  size_t position_ = 0;
  GraphBuilder& builder_;
};

}  // namespace

ExprId read_sympy(std::string_view text, GraphBuilder& builder) {
  if (text.size() > limits::kExpressionBytes) {
    fail("a symbolic size is longer than the limit of {} characters", limits::kExpressionBytes);
  }
  return SympyParser(text, builder).parse();
}

}  // namespace fxfit
