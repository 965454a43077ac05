#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fxfit/report/sink.h"

namespace fxfit {

enum class Tone : uint8_t { kPlain, kDim, kStrong, kGood, kWarning, kBad };

// The text between a terminal's escapes for the tone, or as it is without colour.
std::string paint(std::string_view text, Tone tone, bool colour);

enum class Align : uint8_t { kLeft, kRight };

struct Column {
  std::string title;
  Align align = Align::kLeft;
};

struct Cell {
  Cell(std::string content, Tone content_tone = Tone::kPlain) : text(std::move(content)), tone(content_tone) {}
  Cell(const char* content, Tone content_tone = Tone::kPlain) : text(content), tone(content_tone) {}

  std::string text;  // As the input has it: a rendering escapes it.
  Tone tone;
};

// A row may have fewer cells than there are columns.
struct Table {
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
};

// Aligned, with each cell made printable. Columns that have no titles get no title line.
void write_table(const Table& table, bool colour, Sink& sink, size_t indent = 2);

// The columns that printable text takes on a terminal.
size_t text_width(std::string_view text);

}  // namespace fxfit
