#include <absl/strings/ascii.h>

#include "fxfit/core/text.h"
#include "report/findings/wording.h"
#include "report/sections/document.h"

namespace fxfit {
namespace {

// GitHub refuses a comment of more than 65,536 characters, and a pipeline may add some of its own.
constexpr size_t kMostBytes = 60'000;

// Whether Markdown, or GitHub's links and emoji, could take the character for markup.
bool is_markup(std::string_view before, char character, char next) {
  switch (character) {
    case '_': return before.empty() || !absl::ascii_isalnum(before.back()) || !absl::ascii_isalnum(next);
    case ':': return next != ' ' && next != '\0' && !absl::ascii_isdigit(next);
    case '.': return before.ends_with("www");
    default: return std::string_view("\\`*[]|~$").find(character) != std::string_view::npos;
  }
}

// For a place within a line: every block starts with text of ours.
std::string escape(std::string_view text) {
  const std::string shown = printable(text);
  std::string escaped;
  for (size_t index = 0; index < shown.size(); ++index) {
    const char character = shown[index];
    switch (character) {
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '&': escaped += "&amp;"; break;
      // No escape stops a mention or a reference; a zero-width space does.
      case '@': escaped += "@&#8203;"; break;
      case '#': escaped += "\\#&#8203;"; break;
      default:
        if (is_markup(std::string_view(shown).substr(0, index), character, shown[index + 1])) escaped += '\\';
        escaped += character;
    }
  }
  return escaped;
}

std::string styled(std::string_view text, Tone tone) {
  return tone == Tone::kBad && !text.empty() ? fmt::format("**{}**", escape(text)) : escape(text);
}

}  // namespace

void MarkdownDocument::heading(std::string_view title, std::string_view detail) {
  add_block(fmt::format("### {}\n", escape(title)), false);
  if (!detail.empty()) remark(detail);
}

void MarkdownDocument::field(std::string_view label, std::string_view text, Tone /*tone*/) {
  add_block(fmt::format("- **{}:** {}\n", escape(label), escape(text)), true);
}

void MarkdownDocument::entry(std::string_view name, std::string_view place, std::string_view text) {
  const std::string where = place.empty() ? "" : fmt::format(" ({})", escape(place));
  add_block(fmt::format("- <b>{}</b>{}: {}\n", escape(name), where, escape(text)), true);
}

void MarkdownDocument::remark(std::string_view text) { add_block(escape(text) + "\n", false); }

void MarkdownDocument::table(const Table& table) {
  std::string titles = "|";
  std::string rule = "|";
  for (const Column& column : table.columns) {
    titles += fmt::format(" {} |", escape(column.title));
    rule += column.align == Align::kRight ? "--:|" : "---|";
  }
  std::string markdown = fmt::format("{}\n{}\n", titles, rule);
  for (const std::vector<Cell>& row : table.rows) {
    markdown += '|';
    for (const Cell& cell : row) markdown += fmt::format(" {} |", styled(cell.text, cell.tone));
    markdown += '\n';
  }
  add_block(markdown, false);
}

void MarkdownDocument::verdict(Verdict verdict, std::string_view sentence) {
  add_block(fmt::format("## fxfit: {}\n", verdict_word(verdict)), false);
  std::string capitalized(sentence);
  capitalized.front() = absl::ascii_toupper(capitalized.front());
  remark(capitalized + ".");
}

void MarkdownDocument::finish() {
  if (is_full_) sink_.write("\nThe rest is left out to fit a comment. The JSON report has all of it.\n");
  sink_.flush();
}

void MarkdownDocument::add_block(std::string_view markdown, bool is_list_item) {
  is_full_ = is_full_ || written_ + markdown.size() > kMostBytes;
  if (is_full_) return;
  if (written_ > 0 && !(in_list_ && is_list_item)) sink_.write('\n');
  sink_.write(markdown);
  written_ += markdown.size() + 1;
  in_list_ = is_list_item;
}

}  // namespace fxfit
