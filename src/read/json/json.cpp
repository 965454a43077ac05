#include "read/json/json.h"

#include <algorithm>

#include <limits>

#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"
#include "fxfit/core/units.h"

namespace fxfit::json {
namespace {

constexpr std::string_view kCutShort = "the JSON ends before it is complete; the file may be cut short";
constexpr std::string_view kMoreText = "more text follows the end of the JSON";

std::string place_from(size_t first_line, std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  const size_t line = first_line + static_cast<size_t>(std::count(before.begin(), before.end(), '\n'));
  return fmt::format("line {}, column {}", line, before.size() - (before.rfind('\n') + 1) + 1);
}

// simdjson says that a string or a bracket is broken, but not where.
struct Damage {
  std::optional<size_t> control_in_string;
  std::optional<size_t> after_root;  // Where other text starts.
  bool left_open = false;
};

Damage find_damage(std::string_view text) {
  bool in_string = false;
  int64_t depth = 0;
  size_t root_end = text.size();
  for (size_t at = 0; at < text.size(); ++at) {
    const char character = text[at];
    if (character == '"') {
      in_string = !in_string;
    } else if (!in_string) {
      if (character == '{' || character == '[') ++depth;
      if ((character == '}' || character == ']') && --depth == 0) root_end = std::min(root_end, at + 1);
    } else if (character == '\\') {
      ++at;
    } else if (static_cast<unsigned char>(character) < ' ') {
      return {.control_in_string = at};
    }
  }
  const size_t rest = text.find_first_not_of(kWhitespace, root_end);
  return {.after_root = rest == std::string_view::npos ? std::nullopt : std::optional(rest),
          .left_open = in_string || depth > 0};
}

size_t first_invalid_utf8(std::string_view text) {
  const auto is_ascii = [](char character) { return static_cast<unsigned char>(character) < 0x80; };
  for (auto end = text.begin();;) {
    const auto start = std::find_if_not(end, text.end(), is_ascii);
    end = std::find_if(start, text.end(), is_ascii);
    if (start == end || !simdjson::validate_utf8(std::string_view(start, end)))
      return static_cast<size_t>(start - text.begin());
  }
}

}  // namespace

std::string place_in(std::string_view text, size_t offset) { return place_from(1, text, offset); }

void fail_with(simdjson::error_code code, std::string_view expected) {
  if (code == simdjson::STRING_ERROR) fail("a string holds an invalid escape");
  if (code == simdjson::TAPE_ERROR || code == simdjson::INCOMPLETE_ARRAY_OR_OBJECT) {
    fail("invalid JSON: a comma, colon, quote or bracket is missing or out of place");
  }
  fail("expected {}", expected);
}

std::string_view escaped_string(Value& value) { return take(value.get_string(), "a string"); }

double real(Value& value) {
  const std::string_view token = first_character(value) == '"' ? string(value) : token_of(value);
  if (token.empty() || token.find_first_of("]},:") == 0) fail_with(simdjson::TAPE_ERROR, "");
  if (token == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (token == "Infinity") return std::numeric_limits<double>::infinity();
  if (token == "-Infinity") return -std::numeric_limits<double>::infinity();
  return parse_real(token);
}

std::optional<int64_t> try_integer(Value& value) { return number_in<int64_t>(token_of(value)); }

bool is_integer_text(std::string_view token) {
  const std::string_view digits = token.substr(token.starts_with('-') ? 1 : 0);
  return !digits.empty() && digits.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string_view integer_text(Value& value) {
  if (!is_integer_text(token_of(value))) fail("expected a whole number");
  return token_of(value);
}

void Document::load(PaddedText text, size_t first_line) {
  text_ = text.view();
  first_line_ = first_line;
  if (text_.size() > limits::kTextBytes) {
    fail("its {} of JSON is past the limit of {}", format_size(static_cast<int64_t>(text_.size())),
         format_size(int64_t{limits::kTextBytes}));
  }
  index();
}

void Document::index() {
  started_ = false;
  const auto code = parser_.iterate(text_.data(), text_.size(), text_.size() + PaddedText::kPadding).get(document_);
  if (code == simdjson::SUCCESS) return;
  if (code == simdjson::MEMALLOC) throw std::bad_alloc();
  if (code == simdjson::EMPTY) fail("it is empty");
  if (code == simdjson::UTF8_ERROR)
    fail("{}: the text is not UTF-8; save it as UTF-8", place(first_invalid_utf8(text_)));
  if (const auto at = find_damage(text_).control_in_string) {
    fail("{}: a string holds a raw line break or control character; a quote may be missing", place(*at));
  }
  fail("{}: {}", place(text_.size()), kCutShort);
}

Value Document::start() {
  if (started_) index();
  started_ = true;
  Value root;
  const auto code = document_.get_value().get(root);
  if (code == simdjson::SUCCESS) return root;
  // Newer versions of simdjson look at the last token before they read anything.
  if (code == simdjson::INCOMPLETE_ARRAY_OR_OBJECT) {
    if (const auto rest = find_damage(text_).after_root) fail("{}: {}", place(*rest), kMoreText);
  }
  fail_here(Error("expected one JSON object or array"));
}

void Document::finish() {
  const char* rest = nullptr;
  if (document_.current_location().get(rest) == simdjson::SUCCESS) {
    fail("{}: {}", place(static_cast<size_t>(rest - text_.data())), kMoreText);
  }
}

void Document::fail_here(const Error& error) {
  const char* here = text_.data() + text_.size();
  const bool at_end = document_.current_location().get(here) != simdjson::SUCCESS;
  const size_t offset = at_end ? text_.size() : static_cast<size_t>(here - text_.data());
  // Running out of text shows as an error on the last token, or past it, where simdjson wraps round to the first.
  constexpr size_t kLastToken = 32;
  const bool ran_out = offset == 0 || offset + kLastToken >= text_.find_last_not_of(kWhitespace);
  if (ran_out && find_damage(text_).left_open) {
    fail("{}: {}", place(text_.size()), kCutShort);
  }
  throw error.at(place(offset));
}

std::string Document::place(size_t offset) const { return place_from(first_line_, text_, offset); }

}  // namespace fxfit::json
