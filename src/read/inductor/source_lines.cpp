#include "read/inductor/source_lines.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <string>

#include "fxfit/core/error.h"
#include "fxfit/core/text.h"
#include "fxfit/core/text_map.h"
#include "fxfit/core/units.h"

namespace fxfit {
namespace {

constexpr std::string_view kDigits = "0123456789";
// One piece of a prefix is no longer, which keeps the search for its end short.
constexpr size_t kLongestLabel = 160;

bool consists_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

// A date, a time of day, or both.
bool is_time(std::string_view text) {
  return !text.empty() && absl::ascii_isdigit(text.front()) && consists_of(text, "0123456789-:.,/+TZ ") &&
         std::ranges::count_if(text, [](char each) { return each == ':' || each == '-' || each == '/'; }) >= 2;
}

size_t colour_length(std::string_view line) {
  if (!line.starts_with("\x1B[")) return 0;
  const size_t last = line.find_first_not_of("0123456789;?", 2);
  return last == std::string_view::npos ? 0 : last + 1;
}

// The length of a time at the start of a line: bare, in brackets, BuildKit's "#12 3.45", or behind the job and step
// that `gh run view --log` puts first.
size_t time_length(std::string_view head) {
  const std::string_view word = head.substr(0, head.find(' '));
  if (is_time(word)) return word.size();
  if (const size_t end = head.starts_with('[') ? head.find(']') : std::string_view::npos;
      end != std::string_view::npos) {
    return is_time(head.substr(1, end - 1)) ? end + 1 : 0;
  }
  if (word.starts_with('#') && word.size() < head.size() && consists_of(word.substr(1), kDigits)) {
    const std::string_view seconds = text_after(head, " ", " ");
    return consists_of(seconds, "0123456789.") ? word.size() + 1 + seconds.size() : 0;
  }
  const size_t job = head.find('\t');
  const size_t step = job == std::string_view::npos || job == 0 ? std::string_view::npos : head.find('\t', job + 1);
  if (step == std::string_view::npos) return 0;
  const std::string_view time = head.substr(step + 1, head.find(' ', step) - step - 1);
  return is_time(time) ? step + 1 + time.size() : 0;
}

// The length of a writer's name at the start of a line: "(Worker_TP0 pid=7)", "[rank0]:", "[1,0]<stdout>:",
// "[pod/a/b]", "web-1  |", or Slurm's "0:".
size_t name_length(std::string_view head) {
  if (head.starts_with('(')) {
    const size_t end = head.find(')');
    return end != std::string_view::npos && contains(head.substr(0, end), "pid=") ? end + 1 : 0;
  }
  if (head.starts_with('[')) {
    const std::string_view word = head.substr(0, head.find_first_of(" \t'\""));
    const size_t end = word.find(']');
    if (end == std::string_view::npos) return 0;
    if (const size_t colon = word.find(':', end); colon != std::string_view::npos) return colon + 1;
    return contains(word.substr(0, end), "/") ? end + 1 : 0;
  }
  const auto word = static_cast<size_t>(
      std::ranges::find_if(head, [](char each) { return !is_identifier(each) && each != '-' && each != '.'; }) -
      head.begin());
  if (word == 0 || word == head.size()) return 0;
  if (head[word] == ':' && consists_of(head.substr(0, word), kDigits)) return word + 1;
  const size_t bar = head.find_first_not_of(' ', word);
  return bar != std::string_view::npos && bar > word && head[bar] == '|' ? bar + 1 : 0;
}

// Removes the colours, times and names that start a line, and adds the names to `writer`.
void take_prefixes(std::string_view& line, std::string& writer) {
  while (!line.empty() && line.front() != ' ' && line.front() != '\t') {
    if (const size_t colour = colour_length(line)) {
      line.remove_prefix(colour);
      continue;
    }
    const std::string_view head = line.substr(0, kLongestLabel);
    size_t length = time_length(head);
    if (length == 0) {
      length = name_length(head);
      if (length == 0) return;
      writer += head.substr(0, length);
    }
    // torchrun and mpirun put no space behind theirs, so there one is part of the indent.
    const bool has_space = head.front() != '[' || head[length - 1] != ':';
    line.remove_prefix(length);
    line.remove_prefix(colour_length(line));
    if (has_space && line.starts_with(' ')) line.remove_prefix(1);
  }
}

// A progress bar ends in no line break, so the next line to be written starts behind its "[00:01<00:01, 4it/s]".
bool take_progress_bar(std::string_view& line) {
  const size_t bar = line.rfind("%|");
  const size_t start = bar == std::string_view::npos ? std::string_view::npos : line.find(" [", bar);
  const size_t end = start == std::string_view::npos ? std::string_view::npos : line.find(']', start);
  if (end == std::string_view::npos || !contains(line.substr(start, end - start), "<")) return false;
  line.remove_prefix(end + 1);
  return true;
}

// Removes all up to the tag of TORCH_LOGS=output_code or kernel_code, whatever precedes it. The writer is then the
// rank and the process of "[rank0]:V0102 03:04:05.000000 77 torch/_inductor/graph.py:1] [0/0] [__output_code]".
bool take_torch_prefix(std::string_view& line, std::string& writer) {
  constexpr std::string_view kEnding = "_code]";
  const size_t ending = line.find(kEnding);
  if (ending == std::string_view::npos) return false;
  const std::string_view prefix = line.substr(0, ending);
  if (!prefix.ends_with("[__output") && !prefix.ends_with("[__kernel")) return false;
  line.remove_prefix(ending + kEnding.size());

  // Other names may be hidden behind a progress bar, but a container's starts every line.
  const std::string rank(text_after(contains(prefix, "[rank") ? prefix : writer, "[rank", "]"));
  writer.resize(writer.find('|') + 1);
  writer.append(prefix.substr(prefix.rfind('['))).append(rank);
  if (const size_t file = prefix.rfind(".py:"); file != std::string_view::npos) {
    const std::string_view before = trimmed(prefix.substr(0, prefix.rfind(' ', file) + 1));
    const std::string_view process = before.substr(before.rfind(' ') + 1);
    if (consists_of(process, kDigits)) writer.append(" ").append(process);
  }
  return true;
}

}  // namespace

std::vector<std::vector<SourceLine>> lines_by_writer(std::string_view text) {
  const bool has_tags = contains(text, "_code]");
  const bool has_bars = contains(text, "%|");
  // Among other line ends, a lone return is a progress bar's.
  const char line_end = contains(text, "\n") ? '\n' : '\r';
  std::vector<std::vector<SourceLine>> lines(1);
  TextMap<size_t> writers = {{"", 0}};
  std::string writer;
  std::string_view record;  // Up to TORCH_LOGS's tag, which all lines of one record repeat.
  size_t index = 0;
  for (uint32_t number = 1; !text.empty(); ++number) {
    if (number > kMostSourceLines) fail("it is past the limit of {}", format_count(kMostSourceLines, "line"));
    const std::string_view whole = text.substr(0, text.find(line_end));
    text.remove_prefix(std::min(whole.size() + 1, text.size()));
    std::string_view line = whole;
    if (!record.empty() && line.starts_with(record)) {
      line.remove_prefix(record.size());
    } else {
      writer.clear();
      take_prefixes(line, writer);
      const bool is_tagged = has_tags && take_torch_prefix(line, writer);
      if (!is_tagged && has_bars && take_progress_bar(line)) take_prefixes(line, writer);
      record = {};
      if (trimmed(line).empty()) continue;
      if (is_tagged) record = whole.substr(0, whole.size() - line.size());
      index = writer.empty() ? 0 : writers.try_emplace(writer, lines.size()).first->second;
      if (index == lines.size()) lines.emplace_back();
    }
    const std::string_view code = trimmed(line);
    if (code.empty()) continue;
    lines[index].push_back({code, static_cast<uint32_t>(code.data() - line.data()), number});
  }
  return lines;
}

bool is_identifier(char character) { return absl::ascii_isalnum(character) || character == '_'; }

std::string_view text_after(std::string_view text, std::string_view opening, std::string_view closings) {
  const size_t start = text.find(opening);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + opening.size());
  return text.substr(0, text.find_first_of(closings));
}

}  // namespace fxfit
