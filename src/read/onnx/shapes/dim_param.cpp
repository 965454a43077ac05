#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <array>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "read/names/size_functions.h"
#include "read/onnx/shapes/sizes.h"

namespace fxfit::onnx_reader {
namespace {

bool is_word_character(char c) { return absl::ascii_isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '.'; }

// "batch-size" is one name, since sympy prints a difference with spaces.
bool is_hyphenated_name(std::string_view text) {
  return !text.starts_with('-') && std::ranges::all_of(text, [](char c) { return c == '-' || is_word_character(c); });
}

}  // namespace

// Python's arithmetic, by recursive descent.
class Sizes::Parser {
 public:
  Parser(Sizes& sizes, std::string_view text, bool may_add_symbols)
      : sizes_(sizes), rest_(text), may_add_symbols_(may_add_symbols) {}

  // Empty if the text is not arithmetic.
  std::optional<ExprId> parse() {
    const ExprId result = sum();
    return is_well_formed_ && rest_.empty() ? std::optional(result) : std::nullopt;
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  bool take(std::string_view token) {
    skip_spaces();
    if (!is_well_formed_ || !rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  ExprId sum() {
    for (ExprId left = term();;) {
      if (take("+")) {
        left = sizes_.add(left, term());
      } else if (take("-")) {
        left = sizes_.subtract(left, term());
      } else {
        return left;
      }
    }
  }

  ExprId term() {
    for (ExprId left = factor();;) {
      if (take("*")) {
        left = sizes_.multiply(left, factor());
      } else if (take("//")) {
        left = sizes_.floor_divide(left, factor());
      } else if (take("/")) {
        left = sizes_.apply(ExprOp::kTrueDiv, std::array{left, factor()});
      } else if (take("%")) {
        left = sizes_.apply(ExprOp::kMod, std::array{left, factor()});
      } else {
        return left;
      }
    }
  }

  ExprId factor() {
    if (++depth_ > limits::kNesting) fail("a dim_param is nested more than {} deep", limits::kNesting);
    ExprId result = take("-") ? sizes_.multiply(sizes_.of(-1), factor()) : atom();
    if (take("**")) result = sizes_.apply(ExprOp::kPow, std::array{result, factor()});
    --depth_;
    return result;
  }

  ExprId atom() {
    if (take("(")) {
      const ExprId inner = sum();
      is_well_formed_ = take(")");
      return inner;
    }
    const auto length = static_cast<size_t>(std::ranges::find_if_not(rest_, is_word_character) - rest_.begin());
    const std::string word(rest_.substr(0, length));
    rest_.remove_prefix(length);
    is_well_formed_ = is_well_formed_ && !word.empty();
    if (!is_well_formed_) return {};
    if (!absl::ascii_isdigit(static_cast<unsigned char>(word[0]))) {
      return take("(") ? call(word) : sizes_.symbol(word, may_add_symbols_);
    }
    if (int64_t integer = 0; absl::SimpleAtoi(word, &integer)) return sizes_.of(integer);
    double real = 0;
    is_well_formed_ = absl::SimpleAtod(word, &real);
    return sizes_.builder_.real(real);
  }

  ExprId call(std::string_view name) {
    Dims operands{sum()};
    while (take(",")) operands.push_back(sum());
    is_well_formed_ = take(")");
    const std::optional<ExprOp> op = size_function(name, operands.size());
    return op ? sizes_.apply(*op, operands) : ExprId();
  }

  Sizes& sizes_;
  std::string_view rest_;
  bool may_add_symbols_;
  bool is_well_formed_ = true;
  size_t depth_ = 0;
};

ExprId Sizes::symbol(std::string_view name, bool may_add) {
  if (const auto found = parsed_.find(name); found != parsed_.end()) return found->second;
  return may_add ? parsed_[std::string(name)] = builder_.symbol(name) : ExprId();
}

ExprId Sizes::parse(std::string_view text, bool may_add_symbols) {
  if (const auto found = parsed_.find(text); found != parsed_.end()) return found->second;
  if (text.size() > limits::kExpressionBytes) fail("a dim_param is over {} bytes long", limits::kExpressionBytes);
  // A first pass adds no symbol, so that "batch size" does not leave "batch" behind.
  std::optional<ExprId> size = Parser(*this, text, false).parse();
  if (!size || (!*size && is_hyphenated_name(text))) return symbol(text, may_add_symbols);
  if (!*size && may_add_symbols) size = Parser(*this, text, true).parse();
  if (!size || !*size || integer(*size).value_or(0) < 0) return {};
  return parsed_[std::string(text)] = *size;
}

}  // namespace fxfit::onnx_reader
