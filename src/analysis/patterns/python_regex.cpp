#include "analysis/patterns/python_regex.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <utility>

#include "fxfit/core/error.h"

namespace fxfit {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kOctalDigits = "01234567";
constexpr std::string_view kHexDigits = "0123456789abcdefABCDEF";

bool is_in(char letter, std::string_view letters) { return letters.find(letter) != std::string_view::npos; }

// Reads an expression piece by piece, as `re._parser` does.
class Respeller {
 public:
  explicit Respeller(std::string_view expression) : rest_(expression), size_(expression.size()) {}

  RespelledRegex run() && {
    while (!rest_.empty()) piece();
    result_.origins.push_back(size_);
    return std::move(result_);
  }

 private:
  bool skip(std::string_view text) {
    const bool is_next = rest_.starts_with(text);
    if (is_next) take(text.size());
    return is_next;
  }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_run(std::string_view letters, size_t most = std::string_view::npos) {
    return take(std::min(rest_.find_first_not_of(letters), most));
  }

  void put(std::string_view text) {
    result_.text += text;
    result_.origins.resize(result_.text.size(), start_);
  }

  [[noreturn]] void refuse(std::string_view cause) const { fail("at character {}: {}", start_, cause); }

  void piece() {
    start_ = size_ - rest_.size();
    const bool is_verbose = verbose_.back();
    if (is_verbose && !take_run(" \t\n\r\v\f").empty()) return;
    if (is_verbose && skip("#")) return void(take(rest_.find('\n')));
    const bool follows_repeat = std::exchange(follows_repeat_, false);
    if (skip("\\")) return escape(false);
    if (skip("[")) return set();
    if (skip("(")) return group();
    if (const std::string count = repeat(); !count.empty()) {
      if (follows_repeat) refuse("multiple repeat");
      follows_repeat_ = true;
      put(count);
      return put(take_run("?+", 1));
    }
    if (rest_.starts_with(')') && verbose_.size() > 1) verbose_.pop_back();
    put(skip("{") ? "\\{" : take(1));
  }

  // Empty if no repeat comes next. Braces that hold no count are plain text.
  std::string repeat() {
    if (is_in(rest_.front(), "*+?")) return std::string(take(1));
    const std::string_view before = rest_;
    if (skip("{") && !rest_.starts_with('}')) {
      const std::string_view least = take_run(kDigits);
      const std::string_view most = skip(",") ? take_run(kDigits) : least;
      if (skip("}")) return fmt::format("{{{},{}}}", least.empty() ? "0" : least, most);
    }
    rest_ = before;
    return {};
  }

  // Python has no POSIX classes.
  void set() {
    put(skip("^") ? "[^" : "[");
    for (bool is_first = true; !rest_.empty(); is_first = false) {
      start_ = size_ - rest_.size();
      const std::string_view letter = take(1);
      if (letter == "]" && !is_first) return put(letter);
      if (letter == "\\") {
        escape(true);
        continue;
      }
      if (is_in(letter[0], "[]:.=")) put("\\");
      put(letter);
    }
  }

  void escape(bool is_in_set) {
    if (rest_.empty()) refuse("it ends in a backslash");
    const char letter = rest_.front();
    if (absl::ascii_isdigit(static_cast<unsigned char>(letter))) return number(is_in_set);
    take(1);
    if (is_in(letter, "xuU")) {
      const size_t length = letter == 'x' ? 2 : letter == 'u' ? 4 : 8;
      const std::string_view code = take_run(kHexDigits, length);
      if (code.size() != length) refuse(fmt::format("\\{} takes {} hexadecimal digits", letter, length));
      return put(fmt::format("\\x{{{}}}", code));
    }
    if (letter == 'v') return put("\\x0b");
    if (letter == 'Z' && !is_in_set) return put("\\z");
    if (letter == 'N') refuse("fxfit has no table of characters' names; write the character itself");
    const bool is_known = is_in(letter, "abdDfnrsStwW") || (!is_in_set && is_in(letter, "ABz"));
    if (absl::ascii_isalpha(static_cast<unsigned char>(letter)) && !is_known) {
      refuse(fmt::format("Python has no escape \\{}", letter));
    }
    put(fmt::format("\\{}", letter));
  }

  // A character in octal, or a group's number.
  void number(bool is_in_set) {
    const bool has_three = rest_.size() >= 3 && rest_.substr(0, 3).find_first_not_of(kOctalDigits) > 3;
    if (!is_in_set && !has_three && !rest_.starts_with('0')) return put(fmt::format("\\g{{{}}}", take_run(kDigits, 2)));
    const std::string_view code = take_run(kOctalDigits, 3);
    if (code.empty() || (has_three && code > "377")) refuse("an octal escape goes from \\0 to \\377");
    put(fmt::format("\\o{{{}}}", code));
  }

  void group() {
    if (rest_.starts_with("?#") && rest_.find(')') != std::string_view::npos)
      return put(fmt::format("({}", through(')')));
    verbose_.push_back(verbose_.back());
    if (rest_.starts_with('*')) refuse("nothing to repeat");
    if (!skip("?")) return put("(");
    if (rest_.starts_with('(')) return put(fmt::format("(?{}", through(')')));
    for (const std::string_view kind : {":", "=", "!", "<=", "<!", ">", "P<", "P="}) {
      if (skip(kind)) return put(fmt::format("(?{}", kind));
    }
    flags();
  }

  std::string through(char last) { return std::string(take(std::min(rest_.find(last), rest_.size()) + 1)); }

  void flags() {
    std::string set(take_run("aimsux"));
    const std::string_view cleared = skip("-") ? take_run("imsx") : "";
    const bool is_global = cleared.empty() && skip(")");
    if ((set.empty() && cleared.empty()) || (!is_global && !skip(":"))) refuse("Python has no such group");
    if (is_global && start_ != flags_end_) refuse("flags for the whole expression must come first");
    if (is_in('a', set) && !is_global) refuse("fxfit takes the flag a only for the whole expression");
    if (is_global) {
      verbose_.pop_back();
      flags_end_ = size_ - rest_.size();
    }
    result_.is_ascii = result_.is_ascii || is_in('a', set);
    verbose_.back() = (verbose_.back() || is_in('x', set)) && !is_in('x', cleared);
    std::erase_if(set, [](char flag) { return is_in(flag, "aux"); });
    put(fmt::format("(?{}-{}{}", set, cleared, is_global ? ")" : ":"));
  }

  std::string_view rest_;
  size_t size_;
  size_t start_ = 0;  // Of the piece that is being read.
  size_t flags_end_ = 0;
  bool follows_repeat_ = false;
  std::vector<bool> verbose_{false};  // For each open group.
  RespelledRegex result_;
};

}  // namespace

RespelledRegex respell_python_regex(std::string_view expression) { return Respeller(expression).run(); }

}  // namespace fxfit
