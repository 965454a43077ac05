#include "read/inductor/python_literal.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <algorithm>
#include <array>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

// Calls of these stand for their one argument.
constexpr auto kCollections = std::to_array<std::string_view>({"set", "frozenset", "OrderedSet", "tuple", "list"});

bool is_quote(char character) { return character == '\'' || character == '"'; }

bool is_operator(char character) {
  return character == '+' || character == '-' || character == '*' || character == '/' || character == '%' ||
         character == '|' || character == '&';
}

bool is_word(char character) {
  const auto byte = static_cast<unsigned char>(character);
  return absl::ascii_isalnum(byte) || byte == '_' || byte == '.' || byte >= 0x80;
}

// Reads one Python literal by recursive descent.
class Parser {
 public:
  Parser(std::string_view line, const NextLine& next_line, LiteralTree& tree)
      : rest_(line), next_line_(next_line), tree_(tree) {}

  std::string_view read() {
    read_atom();
    return rest_;
  }

 private:
  // The next character that is neither space nor comment.
  char peek() {
    const bool is_next = !rest_.empty() && rest_.front() > '#' && rest_.front() != '\\';
    return is_next ? rest_.front() : skip_blanks();
  }

  char skip_blanks() {
    for (;;) {
      while (!rest_.empty() && absl::ascii_isspace(rest_.front())) rest_.remove_prefix(1);
      if (!rest_.empty() && rest_.front() != '#' && rest_ != "\\") return rest_.front();
      const std::optional<std::string_view> line = next_line_();
      if (!line) fail("it is cut off before its closing bracket");
      rest_ = *line;
    }
  }

  bool accept(char character) {
    if (peek() != character) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  [[noreturn]] void fail_expecting(std::string_view expected) const {
    fail("it is cut off or malformed: expected {} at \"{}\"", expected, excerpt(rest_));
  }

  // A value, or arithmetic such as sympy prints.
  void read_expression() {
    const size_t start = tree_.mark();
    bool is_arithmetic = false;
    do {
      while (is_operator(peek()) && (tree_.mark() > start || !at_number())) {
        is_arithmetic = true;
        take(1);
      }
      read_operand();
    } while (is_operator(peek()));
    if (is_arithmetic) tree_.collapse(start);
  }

  void read_operand() {
    const size_t start = tree_.mark();
    read_atom();
    while (peek() == '(' || peek() == '[' || peek() == '.') {
      read_atom();
      tree_.collapse(start);
    }
  }

  void read_atom() {
    const char first = peek();
    if (is_quote(first)) return read_string();
    if (at_number()) return read_number();
    if (is_word(first)) return read_word();
    if (first == '<') return read_object_repr();
    if (first == '(') return read_parentheses();
    if (first != '[' && first != '{') fail_expecting("a value");
    const size_t opened = tree_.open();
    const Items items = read_items(first == '[' ? ']' : '}');
    if (items.is_mixed()) fail("a dict in it has a key with no value");
    tree_.close(opened, first == '{' && items.keyed == items.count ? LiteralKind::kDict : LiteralKind::kList);
  }

  struct Items {
    size_t count = 0;
    size_t keyed = 0;
    bool has_comma = false;

    [[nodiscard]] bool is_mixed() const { return keyed > 0 && keyed < count; }
  };

  // From an opening bracket to its closing one.
  Items read_items(char closing) {
    if (++depth_ > limits::kNesting) fail("its brackets nest deeper than the limit of {}", limits::kNesting);
    take(1);
    Items items;
    while (!accept(closing)) {
      ++items.count;
      if (read_item(closing)) ++items.keyed;
      if (accept(',')) {
        items.has_comma = true;
      } else if (peek() != closing) {
        fail_expecting(fmt::format("',' or '{}'", closing));
      }
    }
    --depth_;
    return items;
  }

  // True if it was `key: value` or `keyword=value`.
  bool read_item(char closing) {
    const size_t start = tree_.mark();
    read_expression();
    if (closing == ')' && accept('=')) {
      tree_.quote(start);
    } else if (closing != '}' || !accept(':')) {
      return false;
    }
    read_expression();
    return true;
  }

  void read_parentheses() {
    const size_t opened = tree_.open();
    const Items items = read_items(')');
    if (items.keyed > 0) return tree_.collapse(opened);
    if (items.count == 1 && !items.has_comma) return tree_.unwrap(opened);
    tree_.close(opened, LiteralKind::kList);
  }

  // A call with keywords alone is how a dataclass prints, so it is read as a dict of its fields.
  void read_call(std::string_view callee) {
    const size_t opened = tree_.open();
    const Items items = read_items(')');
    if (items.keyed > 0 && !items.is_mixed()) return tree_.close(opened, LiteralKind::kDict);
    if (std::find(kCollections.begin(), kCollections.end(), callee) != kCollections.end()) {
      if (items.count == 0) return tree_.close(opened, LiteralKind::kList);
      if (items.count == 1 && tree_.at(opened + 1).kind == LiteralKind::kList) return tree_.unwrap(opened);
    }
    tree_.collapse(opened);
  }

  void read_word() {
    const std::string_view word = take(std::find_if_not(rest_.begin(), rest_.end(), is_word) - rest_.begin());
    if (rest_.starts_with('(')) return read_call(word);
    if (word.size() <= 2 && !rest_.empty() && is_quote(rest_.front())) return read_string();  // b'', r''
    if (word == "None") return tree_.add({});
    if (word == "True" || word == "False") return tree_.add({.kind = LiteralKind::kBool, .integer = word == "True"});
    tree_.add({.kind = LiteralKind::kOpaque, .text = word});
  }

  [[nodiscard]] bool at_number() const {
    const size_t digit = rest_.starts_with('-') ? 1 : 0;
    return digit < rest_.size() && absl::ascii_isdigit(rest_[digit]);
  }

  void read_number() {
    const auto is_exponent_sign = [&](size_t at) {
      return (rest_[at] == '-' || rest_[at] == '+') && absl::ascii_tolower(rest_[at - 1]) == 'e';
    };
    size_t end = 1;
    while (end < rest_.size() && (is_word(rest_[end]) || is_exponent_sign(end))) ++end;
    tree_.add_number(take(end));
  }

  // repr() keeps a string on one line.
  std::string_view take_quoted() {
    size_t end = 1;
    while (end < rest_.size() && rest_[end] != rest_.front()) end += rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) fail("it is cut off inside a string");
    return take(end + 1).substr(1, end - 1);
  }

  void read_string() {
    std::string_view text = take_quoted();
    std::string unescaped;
    if (text.find('\\') != std::string_view::npos && absl::CUnescape({text.data(), text.size()}, &unescaped)) {
      text = tree_.keep(std::move(unescaped));
    }
    tree_.add({.kind = LiteralKind::kString, .text = text});
  }

  // <ReductionHint.INNER: 0>, <function f.<locals>.g at 0x7f>.
  void read_object_repr() {
    size_t open = 0;
    do {
      if (rest_.empty()) fail("it is cut off before a closing '>'");
      const char character = take(1).front();
      if (character == '<') ++open;
      if (character == '>') --open;
    } while (open > 0);
    tree_.add({.kind = LiteralKind::kOpaque});
  }

  std::string_view rest_;
  const NextLine& next_line_;
  LiteralTree& tree_;
  size_t depth_ = 0;
};

}  // namespace

std::string_view read_python_literal(std::string_view line, const NextLine& next_line, LiteralTree& tree) {
  tree.clear();
  return Parser(line, next_line, tree).read();
}

}  // namespace fxfit
