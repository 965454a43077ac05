#include "fxfit/report/json_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <nlohmann/json.hpp>

namespace fxfit {
namespace {

constexpr std::string_view kIndentedLine = "\n                                ";
constexpr size_t kLongestInPlace = 1024;

char* put(char* out, std::string_view text) { return out + text.copy(out, text.size()); }

// Whether one of eight bytes is a quote, a backslash, or not printable ASCII.
bool needs_escapes(uint64_t bytes) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  const uint64_t outside = bytes | (bytes - kOnes * ' ') | (bytes + kOnes);
  return ((outside | ((bytes ^ (kOnes * '"')) - kOnes) | ((bytes ^ (kOnes * '\\')) - kOnes)) & (kOnes << 7)) != 0;
}

// False if the text needs escapes, and the copy is then incomplete.
bool copy_if_plain(std::string_view text, char* out) {
  uint64_t bytes = 0x2020202020202020;
  if (text.size() < sizeof bytes) {
    for (const char character : text) bytes = bytes << 8 | static_cast<uint8_t>(*out++ = character);
    return !needs_escapes(bytes);
  }
  const size_t last = text.size() - sizeof bytes;
  for (size_t at = 0;; at = std::min(at + sizeof bytes, last)) {
    std::memcpy(&bytes, text.data() + at, sizeof bytes);
    std::memcpy(out + at, &bytes, sizeof bytes);
    if (needs_escapes(bytes)) return false;
    if (at == last) return true;
  }
}

std::string escaped(std::string_view text) {
  const std::string quoted =
      nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace

// A large report is mostly these, so each asks the sink for room once and writes through a pointer of its own.
template <class Fill>
[[gnu::always_inline]] inline void JsonWriter::element(size_t room, Fill&& fill) {
  sink_.write_in_place(1 + kIndentedLine.size() + room, [&](char* out) {
    const Position position = std::exchange(position_, Position::kLater);
    if (position == Position::kLater) *out++ = ',';
    if (position != Position::kAfterKey && inline_depth_ == 0) {
      out = break_line(out);
    } else if (position == Position::kLater) {
      *out++ = ' ';
    }
    return fill(out);
  });
}

[[gnu::always_inline]] inline void JsonWriter::literal(std::string_view text) {
  element(text.size(), [&](char* out) { return put(out, text); });
}

[[gnu::always_inline]] inline void JsonWriter::string(std::string_view text, std::string_view ending) {
  bool is_plain = false;
  element(1 + kLongestInPlace + ending.size(), [&](char* out) {
    *out++ = '"';
    is_plain = text.size() <= kLongestInPlace && copy_if_plain(text, out);
    return is_plain ? put(out + text.size(), ending) : out;
  });
  if (!is_plain) sink_.print("{}{}", escaped(text), ending);
}

void JsonWriter::value(std::string_view text) { string(text, "\""); }

void JsonWriter::value(std::nullptr_t) { literal("null"); }

void JsonWriter::value(bool truth) { truth ? literal("true") : literal("false"); }

void JsonWriter::value(int64_t number) {
  constexpr size_t kLongest = 20;
  element(kLongest, [&](char* out) { return std::to_chars(out, out + kLongest, number).ptr; });
}

void JsonWriter::value(double finite_number) { literal(fmt::to_string(finite_number)); }

JsonWriter& JsonWriter::key(std::string_view name) {
  string(name, "\": ");
  position_ = Position::kAfterKey;
  return *this;
}

JsonWriter& JsonWriter::lower_bound_key(std::string_view name) {
  string(name, "_at_least\": ");
  position_ = Position::kAfterKey;
  return *this;
}

void JsonWriter::finish() {
  sink_.write('\n');
  sink_.flush();
}

char* JsonWriter::break_line(char* out) const {
  put(out, kIndentedLine);
  return out + std::min(1 + 2 * line_depth_, kIndentedLine.size());
}

void JsonWriter::open(char bracket, Layout layout) {
  literal({&bracket, 1});
  ++(inline_depth_ > 0 || layout == Layout::kInline ? inline_depth_ : line_depth_);
  position_ = Position::kFirst;
}

void JsonWriter::close(char bracket) {
  if (inline_depth_ > 0) {
    --inline_depth_;
  } else {
    --line_depth_;
    if (position_ != Position::kFirst)
      sink_.write_in_place(kIndentedLine.size(), [&](char* out) { return break_line(out); });
  }
  sink_.write(bracket);
  position_ = Position::kLater;
}

}  // namespace fxfit
