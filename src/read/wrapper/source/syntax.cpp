#include "read/wrapper/source/syntax.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <utility>

#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"

namespace fxfit::wrapper {
namespace {

// Python's levels of precedence, the loosest being 1.
constexpr int kComparison = 3;
constexpr int kPower = 10;

int precedence(std::string_view token) {
  constexpr auto kOperators = std::to_array<std::pair<std::string_view, int>>(
      {{"*", 9},   {"+", 8}, {"-", 8},  {"//", 9}, {"/", 9},  {"%", 9},  {"<", 3},
       {"<=", 3},  {">", 3}, {">=", 3}, {"==", 3}, {"!=", 3}, {"or", 1}, {"**", kPower},
       {"and", 2}, {"|", 4}, {"^", 5},  {"&", 6},  {"<<", 7}, {">>", 7}});
  if (token.empty() || token == "," || token == ")") return 0;
  const auto* found = std::ranges::find(kOperators, token, &std::pair<std::string_view, int>::first);
  return found == kOperators.end() ? 0 : found->second;
}

bool is_quote(char character) { return character == '\'' || character == '"'; }

// Of the token that a text starts with. A string that does not end takes all the rest.
size_t token_length(std::string_view text) {
  const char first = text.front();
  size_t end = 1;
  if (is_quote(first)) {
    while (end < text.size() && text[end] != first) end += text[end] == '\\' ? 2 : 1;
    return std::min(end + 1, text.size());
  }
  if (is_identifier(first)) {
    const auto is_exponent_sign = [&] {
      return absl::ascii_isdigit(first) && text[end - 1] == 'e' && (text[end] == '-' || text[end] == '+');
    };
    while (end < text.size() && (is_identifier(text[end]) || text[end] == '.' || is_exponent_sign())) ++end;
    return end;
  }
  if (text.size() < 2) return 1;
  return (text[1] == '=' && contains("<>=!", text.substr(0, 1))) ||
                 (text[1] == first && contains("*/<>", text.substr(0, 1)))
             ? 2
             : 1;
}

}  // namespace

// Reads statements by recursive descent. After a fault it sees no more tokens on that line, and so unwinds.
class Parser {
 public:
  Parser(SourceLines lines, Syntax& syntax) : later_(lines), syntax_(syntax) {}

  std::vector<Statement> statements() {
    std::vector<Statement> all;
    while (!later_.empty()) {
      const SourceLine* line = &take_line();
      has_failed_ = false;
      open_brackets_ = 0;
      for (advance(); !token_.empty();) {
        Statement next = statement();
        if (!token_.empty()) expect(";");
        if (has_failed_) next = {};
        next.line = line;
        all.push_back(next);
      }
    }
    return all;
  }

 private:
  const SourceLine& take_line() {
    rest_ = later_.front().code;
    return std::exchange(later_, later_.subspan(1)).front();
  }

  // The token is empty at the end of a statement's last line.
  void advance() {
    for (token_ = {}; !has_failed_; take_line()) {
      while (rest_.starts_with(' ') || rest_.starts_with('\t')) rest_.remove_prefix(1);
      if (!rest_.empty() && rest_.front() != '#') break;
      if (open_brackets_ == 0 || later_.empty()) return;
    }
    if (has_failed_) return;
    token_ = rest_.substr(0, token_length(rest_));
    rest_.remove_prefix(token_.size());
    const char first = token_.front();
    if (first == '(' || first == '[' || first == '{') ++open_brackets_;
    if ((first == ')' || first == ']' || first == '}') && open_brackets_ > 0) --open_brackets_;
  }

  std::string_view take() {
    const std::string_view token = token_;
    advance();
    return token;
  }
  bool accept(std::string_view token) { return token_ == token && !take().empty(); }
  void expect(std::string_view token) {
    if (!accept(token)) give_up();
  }
  void give_up() {
    has_failed_ = true;
    token_ = {};
  }

  Statement statement() {
    using enum StatementKind;
    if (accept("del")) return {.kind = kDel, .value = expressions()};
    if (accept("return")) return {.kind = kReturn, .value = expressions()};
    if (accept("if")) return block(kIf, expression());
    if (accept("elif")) return block(kElse, expression());
    if (accept("else")) return block(kElse, {});
    if (accept("while")) return block(kWhile, expression());
    if (accept("assert")) return skip_line({.kind = kAssert, .value = expression()});
    if (accept("with")) return skip_line({.kind = kWith});
    if (accept("raise")) return skip_line({.kind = kRaise});
    if (accept("def") || accept("pass") || accept("import") || accept("from") || accept("global"))
      return skip_line({.kind = kInert});
    const TermId first = expressions();
    if (!accept("=")) return {.kind = kExpression, .value = first};
    return {.kind = kAssign, .target = first, .value = expressions()};
  }

  Statement block(StatementKind kind, TermId condition) {
    expect(":");
    return {.kind = kind, .value = condition};
  }

  Statement skip_line(Statement statement) {
    while (!token_.empty() && token_ != ";") advance();
    return statement;
  }

  // Its parts are those pending from `first` on.
  TermId finish(TermKind kind, std::string_view text, size_t first) {
    const size_t start = syntax_.parts_.size();
    syntax_.parts_.insert(syntax_.parts_.end(), pending_.begin() + static_cast<ptrdiff_t>(first), pending_.end());
    pending_.resize(first);
    return syntax_.terms_.add({kind, text, Range(start, syntax_.parts_.size())});
  }
  TermId leaf(TermKind kind, std::string_view text) { return finish(kind, text, pending_.size()); }
  TermId around(TermKind kind, std::string_view text, TermId part) { return finish(kind, text, start_with(part)); }
  size_t start_with(TermId part) {
    pending_.push_back(part);
    return pending_.size() - 1;
  }

  // One, or a tuple with no brackets.
  TermId expressions() {
    const TermId single = expression();
    if (token_ != ",") return single;
    const size_t first = start_with(single);
    while (accept(",") && !token_.empty() && token_ != "=" && token_ != ";") pending_.push_back(expression());
    return finish(TermKind::kList, {}, first);
  }

  TermId expression() {
    const TermId value = operations(1);
    if (!accept("if")) return value;
    const size_t first = start_with(value);
    pending_.push_back(operations(1));
    expect("else");
    descend();
    pending_.push_back(expression());
    --depth_;
    return finish(TermKind::kConditional, {}, first);
  }

  // Operators apply from the left as they come, each to all that precedes it, so that a long sum is not a deep tree.
  TermId operations(int loosest) {
    descend();
    TermId result = operand();
    if (precedence(token_) >= loosest) {
      const size_t first = start_with(result);
      for (int level = 0; (level = precedence(token_)) >= loosest;) {
        const std::string_view symbol = take();
        pending_.push_back(around(TermKind::kOperation, symbol, operations(std::min(level + 1, kPower))));
      }
      result = finish(TermKind::kChain, {}, first);
    }
    --depth_;
    return result;
  }

  TermId operand() {
    if (accept("not")) return around(TermKind::kUnary, "not", operations(kComparison));
    if (accept("-")) return around(TermKind::kUnary, "-", operations(kPower));
    TermId result = atom();
    const size_t depth = depth_;
    for (; token_ == "(" || token_ == "[" || token_ == "."; descend()) {
      const size_t first = start_with(result);
      if (accept(".")) {
        result = finish(TermKind::kAttribute, take(), first);
      } else {
        const bool is_call = take() == "(";
        items(is_call ? ")" : "]");
        result = finish(is_call ? TermKind::kCall : TermKind::kIndex, {}, first);
      }
    }
    depth_ = depth;
    return result;
  }

  TermId atom() {
    const std::string_view token = take();
    const size_t first = pending_.size();
    if (token == "(" || token == "[" || token == "{") {
      const bool has_comma = items(token == "(" ? ")" : token == "[" ? "]" : "}");
      if (token != "(" || has_comma || pending_.size() != first + 1) {
        return finish(token == "{" ? TermKind::kOther : TermKind::kList, {}, first);
      }
      const TermId inner = pending_.back();
      pending_.pop_back();
      return inner;
    }
    if (token.size() >= 2 && is_quote(token.front())) return leaf(TermKind::kString, token.substr(1, token.size() - 2));
    if (token.empty() || !is_identifier(token.front())) give_up();
    return leaf(!token.empty() && absl::ascii_isdigit(token.front()) ? TermKind::kNumber : TermKind::kName, token);
  }

  // Leaves them pending, and says if there was a comma.
  bool items(std::string_view closing) {
    bool has_comma = false;
    while (!has_failed_ && token_ != closing) {
      TermId item = expression();
      if (accept("=")) {
        const std::string_view name = syntax_.text(item);
        item = around(TermKind::kKeyword, name, expression());
      } else if (accept(":")) {
        item = around(TermKind::kOther, {}, expression());
      }
      pending_.push_back(item);
      if (!accept(",")) break;
      has_comma = true;
    }
    expect(closing);
    return has_comma;
  }

  void descend() {
    if (++depth_ > limits::kNesting) give_up();
  }

  SourceLines later_;
  Syntax& syntax_;
  std::string_view rest_;  // Of the line, after the token.
  std::string_view token_;
  std::vector<TermId> pending_;
  size_t open_brackets_ = 0;
  size_t depth_ = 0;
  bool has_failed_ = false;
};

std::vector<Statement> Syntax::parse(SourceLines lines) { return Parser(lines, *this).statements(); }

TermId Syntax::argument(TermId call, size_t position, std::string_view keyword_name) const {
  const std::span<const TermId> arguments = parts(call).subspan(1);
  if (position < arguments.size() && !is(arguments[position], TermKind::kKeyword)) return arguments[position];
  return keyword(call, keyword_name);
}

TermId Syntax::keyword(TermId call, std::string_view name) const {
  for (const TermId part : parts(call)) {
    if (is(part, TermKind::kKeyword) && text(part) == name) return parts(part).front();
  }
  return {};
}

}  // namespace fxfit::wrapper
