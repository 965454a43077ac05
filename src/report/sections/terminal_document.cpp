#include <algorithm>

#include "fxfit/core/text.h"
#include "report/findings/wording.h"
#include "report/sections/document.h"

namespace fxfit {
namespace {

constexpr size_t kLineWidth = 100;
constexpr size_t kIndent = 2;
constexpr size_t kLabelWidth = 12;

}  // namespace

void TerminalDocument::heading(std::string_view title, std::string_view detail) {
  blank_line_if(last_ != Block::kNothing);
  const std::string shown = printable(title);
  sink_.print("{}{}", paint(shown, Tone::kStrong, colour_), detail.empty() ? "" : "  ");
  write_wrapped(detail, text_width(shown) + 2, kIndent, Tone::kPlain);
  last_ = Block::kHeading;
}

void TerminalDocument::field(std::string_view label, std::string_view text, Tone tone) {
  blank_line_if(last_ == Block::kTable);
  sink_.print("{:{}}{}", "", kIndent, paint(fmt::format("{:{}}", label, kLabelWidth), Tone::kDim, colour_));
  write_wrapped(text, kIndent + kLabelWidth, kIndent + kLabelWidth, tone);
  last_ = Block::kText;
}

void TerminalDocument::entry(std::string_view name, std::string_view place, std::string_view text) {
  blank_line_if(last_ == Block::kTable);
  sink_.print("{:{}}{}{}{}\n", "", kIndent, paint(printable(name), Tone::kWarning, colour_), place.empty() ? "" : "  ",
              paint(printable(place), Tone::kDim, colour_));
  if (!text.empty()) {
    sink_.print("{:{}}", "", 2 * kIndent);
    write_wrapped(text, 2 * kIndent, 2 * kIndent, Tone::kPlain);
  }
  last_ = Block::kText;
}

void TerminalDocument::remark(std::string_view text) {
  sink_.print("{:{}}", "", kIndent);
  write_wrapped(text, kIndent, kIndent, Tone::kDim);
}

void TerminalDocument::table(const Table& table) {
  blank_line_if(last_ == Block::kText || last_ == Block::kTable);
  write_table(table, colour_, sink_, kIndent);
  last_ = Block::kTable;
}

// Never wrapped, so that `tail -1` has all of it.
void TerminalDocument::verdict(Verdict verdict, std::string_view sentence) {
  constexpr std::array kTones = {Tone::kGood, Tone::kBad, Tone::kWarning};
  sink_.print("{}: {}\n", paint(verdict_word(verdict), kTones[static_cast<size_t>(verdict)], colour_),
              printable(sentence));
}

void TerminalDocument::blank_line_if(bool wanted) {
  if (wanted) sink_.write('\n');
}

void TerminalDocument::write_wrapped(std::string_view text, size_t column, size_t indent, Tone tone) {
  const std::string shown = printable(text);
  std::string line;
  const std::vector<std::string_view> words = split(shown, ' ');
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string_view word = words[at];
    // A size stays on one line with its unit.
    const size_t unit = at + 1 < words.size() && words[at + 1].find("iB") == 1 ? 1 + words[at + 1].size() : 0;
    if (!line.empty() && column + text_width(word) + unit > kLineWidth) {
      sink_.print("{}\n{:{}}", paint(std::exchange(line, {}), tone, colour_), "", indent);
      column = indent;
    }
    if (!line.empty()) line += ' ';
    line += word;
    column += text_width(word) + 1;
  }
  sink_.print("{}\n", paint(line, tone, colour_));
}

}  // namespace fxfit
