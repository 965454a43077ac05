#include "read/inductor/inductor_text.h"

#include <absl/hash/hash.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "fxfit/core/error.h"
#include "read/inductor/inductor_meta.h"
#include "read/inductor/python_literal.h"

namespace fxfit {
namespace {

constexpr std::string_view kKeyword = "inductor_meta=";
constexpr size_t kNowhere = std::string_view::npos;

bool is_identifier(char character) { return absl::ascii_isalnum(character) || character == '_'; }

std::string_view trimmed(std::string_view text) {
  const absl::string_view inner = absl::StripAsciiWhitespace({text.data(), text.size()});
  return {inner.data(), inner.size()};
}

// The length of the prefix that TORCH_LOGS=output_code or kernel_code puts before a line, or 0.
size_t log_prefix(std::string_view line) {
  constexpr std::string_view kEnding = "_code]";
  const size_t ending = line.find(kEnding);
  if (ending == kNowhere) return 0;
  const std::string_view start = line.substr(0, ending);
  return start.ends_with("[__output") || start.ends_with("[__kernel") ? ending + kEnding.size() : 0;
}

struct SourceLine {
  std::string_view code;  // Without a log's prefix or the spaces around it.
  size_t indent = 0;
  bool is_logged = false;
};

class SourceLines {
 public:
  explicit SourceLines(std::string_view text) : rest_(text) {}

  [[nodiscard]] int64_t number() const { return number_; }

  // Skips blank lines.
  std::optional<SourceLine> next() {
    while (!rest_.empty()) {
      std::string_view text = rest_.substr(0, rest_.find('\n'));
      rest_.remove_prefix(std::min(text.size() + 1, rest_.size()));
      ++number_;
      const size_t prefix = log_prefix(text);
      text.remove_prefix(prefix);
      const std::string_view code = trimmed(text);
      if (!code.empty()) return SourceLine{code, static_cast<size_t>(code.data() - text.data()), prefix > 0};
    }
    return std::nullopt;
  }

  // In a log, other loggers' lines may come between those of the code.
  std::optional<std::string_view> continuation_of(const SourceLine& first) {
    while (const std::optional<SourceLine> line = next()) {
      if (line->is_logged || !first.is_logged) return line->code;
    }
    return std::nullopt;
  }

 private:
  std::string_view rest_;
  int64_t number_ = 0;
};

// Whether a dict's literal follows the keyword, and not a variable, a template's field or `{**other}`. Text that ends
// before it can tell was cut off, which the parser will report.
bool starts_dict(std::string_view rest, const SourceLine& line, SourceLines lines) {
  const auto take_character = [&]() -> std::optional<char> {
    rest = trimmed(rest);
    if (rest.empty()) rest = lines.continuation_of(line).value_or("");
    if (rest.empty()) return std::nullopt;
    const char character = rest.front();
    rest.remove_prefix(1);
    return character;
  };
  if (take_character().value_or('{') != '{') return false;
  const char first = take_character().value_or('\'');
  return absl::ascii_isdigit(first) || std::string_view("'\"(#").find(first) != kNowhere;
}

// False for a longer name, and for source that a log quotes within one line, with its line breaks escaped.
bool is_keyword_after(std::string_view before) {
  return before.empty() || (!is_identifier(before.back()) && !trimmed(before).ends_with("\\n"));
}

bool is_usable_name(std::string_view name) {
  return !name.empty() && name != kUnnamedKernel && !name.starts_with("Placeholder.");
}

// Follows each kernel from its decorator to the end of its function, and digests those lines: all that Inductor's
// copies of a kernel have in common.
class KernelScanner {
 public:
  explicit KernelScanner(std::string_view text) : lines_(text) {}

  std::vector<KernelMeta> scan() && {
    while (const std::optional<SourceLine> line = lines_.next()) {
      if (line->code.starts_with('#')) continue;
      if (place_ == Place::kOutside || line->is_logged || !is_logged_) follow(*line);
      read_metadata(*line);
    }
    leave();
    return std::move(kernels_);
  }

 private:
  enum class Place : uint8_t { kOutside, kBeforeMeta, kAfterMeta, kFunction };

  void follow(const SourceLine& line) {
    const std::string_view code = line.code;
    // A long signature closes at the indent of its def.
    if (place_ == Place::kFunction && line.indent <= indent_ && !code.starts_with(')')) leave();
    if (place_ == Place::kAfterMeta && code.starts_with("'''")) leave();
    if (place_ == Place::kBeforeMeta && (code.starts_with('@') || code.starts_with("def "))) leave();

    if (place_ == Place::kOutside) {
      if (const size_t call = code.find(" = async_compile.triton("); call != kNowhere) variable_ = code.substr(0, call);
      if (!code.starts_with('@')) return;
      enter(line);
    } else if (place_ == Place::kAfterMeta && code.starts_with("def ")) {
      place_ = Place::kFunction;
      indent_ = line.indent;
      name_kernel(trimmed(code.substr(0, code.find('(')).substr(3)));
    }
    digest(code, place_ == Place::kFunction ? line.indent - indent_ : 0);
  }

  void read_metadata(const SourceLine& line) {
    std::string_view rest = line.code;
    for (size_t at = 0; (at = rest.find(kKeyword)) != kNowhere;) {
      const std::string_view before = rest.substr(0, at);
      rest.remove_prefix(at + kKeyword.size());
      if (is_keyword_after(before) && starts_dict(rest, line, lines_)) rest = read_kernel(rest, line);
    }
  }

  // Returns what follows the literal on its last line.
  std::string_view read_kernel(std::string_view literal, const SourceLine& line) {
    if (place_ != Place::kBeforeMeta) {
      leave();
      enter(line);
    }
    const int64_t number = lines_.number();
    std::string_view last_line = literal;
    const NextLine next_line = [&] {
      digest(last_line);
      const std::optional<std::string_view> next = lines_.continuation_of(line);
      last_line = next.value_or("");
      return next;
    };
    std::string_view rest;
    try {
      rest = read_python_literal(literal, next_line, tree_);
    } catch (const Error& error) {
      throw error.at(fmt::format("line {}: inductor_meta", number));
    }
    digest(last_line.substr(0, last_line.size() - rest.size()));
    if (tree_.root().kind != LiteralKind::kDict) return rest;  // A template's numbered field.
    kernels_.push_back(kernel_from_meta(tree_.root()));
    kernels_.back().line = number;
    place_ = Place::kAfterMeta;
    name_kernel(std::exchange(variable_, {}));
    return rest;
  }

  void name_kernel(std::string_view name) {
    if (!is_usable_name(kernels_.back().name) && is_usable_name(name)) kernels_.back().name = name;
  }

  void enter(const SourceLine& line) {
    place_ = Place::kBeforeMeta;
    is_logged_ = line.is_logged;
    digest_ = 0;
  }

  // Without its function, a kernel cannot be told from another that has the same metadata, so it gets no identity.
  void leave() {
    if (place_ == Place::kFunction) kernels_.back().identity = fmt::format("{:x}", digest_);
    place_ = Place::kOutside;
  }

  void digest(std::string_view code, size_t indent = 0) { digest_ = absl::HashOf(digest_, indent, code); }

  SourceLines lines_;
  LiteralTree tree_;
  std::vector<KernelMeta> kernels_;
  Place place_ = Place::kOutside;
  bool is_logged_ = false;
  size_t indent_ = 0;          // Of the kernel's def.
  std::string_view variable_;  // That the wrapper assigns the next kernel to.
  size_t digest_ = 0;
};

}  // namespace

std::vector<KernelMeta> read_inductor_text(std::string_view text) {
  if (text.find(kKeyword) == kNowhere) return {};
  return KernelScanner(text).scan();
}

}  // namespace fxfit
