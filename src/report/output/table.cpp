#include "report/output/table.h"

#include <algorithm>
#include <array>

#include "fxfit/core/text.h"

namespace fxfit {
namespace {

constexpr size_t kGap = 2;
// A longer cell shifts the rest of its own row, so one huge name cannot pad every other row.
constexpr size_t kWidestColumn = 100;

void write_row(const std::vector<Cell>& row, const std::vector<Column>& columns, const std::vector<size_t>& widths,
               size_t indent, bool colour, Sink& sink) {
  size_t pending_spaces = indent;
  for (size_t index = 0; index < row.size(); ++index) {
    const std::string text = printable(row[index].text);
    const size_t padding = widths[index] - std::min(text_width(text), widths[index]);
    const size_t before = columns[index].align == Align::kRight ? padding : 0;
    pending_spaces += before;
    if (!text.empty()) {
      sink.write(std::string(std::exchange(pending_spaces, 0), ' '));
      sink.write(paint(text, row[index].tone, colour));
    }
    pending_spaces += padding - before + kGap;
  }
  sink.write('\n');
}

}  // namespace

std::string paint(std::string_view text, Tone tone, bool colour) {
  constexpr std::array<std::string_view, 6> kCodes = {"", "2", "1", "32", "33", "1;31"};
  if (!colour || tone == Tone::kPlain) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<size_t>(tone)], text);
}

size_t text_width(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

void write_table(const Table& table, bool colour, Sink& sink, size_t indent) {
  std::vector<Cell> titles;
  std::vector<size_t> widths;
  for (const Column& column : table.columns) {
    titles.emplace_back(column.title, Tone::kDim);
    widths.push_back(text_width(column.title));
  }
  const bool has_titles = std::any_of(widths.begin(), widths.end(), [](size_t width) { return width > 0; });
  for (const std::vector<Cell>& row : table.rows) {
    for (size_t index = 0; index < row.size(); ++index) {
      widths[index] = std::max(widths[index], std::min(text_width(printable(row[index].text)), kWidestColumn));
    }
  }
  if (has_titles) write_row(titles, table.columns, widths, indent, colour, sink);
  for (const std::vector<Cell>& row : table.rows) write_row(row, table.columns, widths, indent, colour, sink);
}

}  // namespace fxfit
