#include "fxfit/report/json_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace fxfit {
namespace {

constexpr auto kNeedsEscape = [] {
  std::array<bool, 256> table{};
  for (size_t byte = 0; byte < table.size(); ++byte) {
    table[byte] = byte < ' ' || byte > '~' || byte == '"' || byte == '\\';
  }
  return table;
}();

bool needs_escapes(std::string_view text) {
  return std::ranges::any_of(text, [](char character) { return kNeedsEscape[static_cast<uint8_t>(character)]; });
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
