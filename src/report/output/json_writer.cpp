#include "fxfit/report/json_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

namespace fxfit {
namespace {

// Whether one of eight bytes is a quote, a backslash, or not printable ASCII.
bool needs_escapes(uint64_t bytes) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  const uint64_t outside = bytes | (bytes - kOnes * ' ') | (bytes + kOnes);
  return ((outside | ((bytes ^ (kOnes * '"')) - kOnes) | ((bytes ^ (kOnes * '\\')) - kOnes)) & (kOnes << 7)) != 0;
}

bool needs_escapes(std::string_view text) {
  uint64_t bytes = 0x2020202020202020;
  if (text.size() < sizeof bytes) {
    for (const char character : text) bytes = bytes << 8 | static_cast<uint8_t>(character);
    return needs_escapes(bytes);
  }
  for (size_t at = 0; at < text.size(); at += sizeof bytes) {
    std::memcpy(&bytes, text.data() + std::min(at, text.size() - sizeof bytes), sizeof bytes);
    if (needs_escapes(bytes)) return true;
  }
  return false;
}

}  // namespace

void JsonWriter::value(std::string_view text) {
  if (needs_escapes(text)) {
    return literal(nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace));
  }
  begin_element();
  sink_.write('"');
  sink_.write(text);
  sink_.write('"');
}

void JsonWriter::value(int64_t number) {
  const fmt::format_int digits(number);
  literal({digits.data(), digits.size()});
}

void JsonWriter::value(double finite_number) { literal(fmt::to_string(finite_number)); }

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  sink_.write(": ");
  position_ = Position::kAfterKey;
  return *this;
}

void JsonWriter::finish() {
  sink_.write('\n');
  sink_.flush();
}

void JsonWriter::literal(std::string_view text) {
  begin_element();
  sink_.write(text);
}

void JsonWriter::begin_element() {
  const Position position = std::exchange(position_, Position::kLater);
  if (position == Position::kAfterKey) return;
  if (position == Position::kLater) sink_.write(',');
  if (inline_depth_ == 0) {
    break_line();
  } else if (position == Position::kLater) {
    sink_.write(' ');
  }
}

void JsonWriter::break_line() {
  constexpr std::string_view kIndentedLine = "\n                                ";
  sink_.write(kIndentedLine.substr(0, 1 + 2 * line_depth_));
}

void JsonWriter::open(char bracket, Layout layout) {
  begin_element();
  sink_.write(bracket);
  ++(inline_depth_ > 0 || layout == Layout::kInline ? inline_depth_ : line_depth_);
  position_ = Position::kFirst;
}

void JsonWriter::close(char bracket) {
  if (inline_depth_ > 0) {
    --inline_depth_;
  } else {
    --line_depth_;
    if (position_ != Position::kFirst) break_line();
  }
  sink_.write(bracket);
  position_ = Position::kLater;
}

}  // namespace fxfit
