#include "fxfit/core/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <numeric>
#include <tuple>

namespace fxfit {
namespace {

constexpr size_t kExcerptBytes = 80;

bool is_plain(char character) { return character >= ' ' && character <= '~'; }

bool same_letter(char a, char b) {
  return std::tolower(static_cast<unsigned char>(a)) == std::tolower(static_cast<unsigned char>(b));
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column <= b.size(); ++column) {
      const size_t replaced = diagonal + (same_letter(letter, b[column - 1]) ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  for (auto position = text.begin(); position != text.end();) {
    const auto plain_end = std::find_if_not(position, text.end(), is_plain);
    result.append(position, plain_end);
    position = std::find_if(plain_end, text.end(), is_plain);
    if (position == plain_end) continue;
    // Only these runs go through fmt, which would also double the backslashes of a regular expression.
    // fmt 9 reads past a character that is cut short, so it is given padding to read, which it may escape too.
    const std::string quoted = fmt::format("{:?}", std::string(plain_end, position) + "~~~");
    result.append(quoted, 1, std::min(quoted.find('~'), quoted.find("\\x7e")) - 1);
  }
  return result;
}

std::string excerpt(std::string_view text) {
  if (text.size() <= kExcerptBytes) return std::string(text);
  size_t end = kExcerptBytes;
  while (end > kExcerptBytes - 3 && (text[end] & 0xC0) == 0x80) --end;  // Not within a UTF-8 character.
  return std::string(text.substr(0, end)) + "...";
}

std::string did_you_mean(std::string_view typed, std::span<const std::string_view> candidates) {
  constexpr size_t kSuggestions = 3;
  if (typed.size() > kExcerptBytes) return {};
  const size_t tolerance = std::max<size_t>(2, typed.size() / 3);
  std::vector<std::tuple<size_t, std::string_view>> near;
  for (std::string_view candidate : candidates) {
    if (candidate.empty() || candidate.size() > kExcerptBytes) continue;
    const bool contains = typed.size() >= 3 && candidate.find(typed) != std::string_view::npos;
    if (!contains && candidate.size() > typed.size() + tolerance) continue;
    const size_t distance = edit_distance(typed, candidate);
    if (contains || distance <= tolerance) near.emplace_back(distance, candidate);
  }
  std::sort(near.begin(), near.end());
  near.erase(std::unique(near.begin(), near.end()), near.end());
  std::string hint;
  for (size_t index = 0; index < std::min(near.size(), kSuggestions); ++index) {
    hint += fmt::format("{} '{}'", index == 0 ? "; did you mean" : " or", std::get<1>(near[index]));
  }
  return hint.empty() ? hint : hint + "?";
}

std::string list_some(std::span<const std::string_view> names) {
  constexpr size_t kListed = 4;
  std::string list;
  for (std::string_view name : names.first(std::min(names.size(), kListed)))
    list += (list.empty() ? "" : ", ") + excerpt(name);
  return names.size() > kListed ? fmt::format("{} and {} more", list, names.size() - kListed) : list;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  if (text.empty()) return parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1)) {
    parts.push_back(text.substr(0, end));
  }
  parts.push_back(text);
  return parts;
}

std::string_view parent_path(std::string_view dotted) {
  // Vectorized, unlike rfind, and called for each of a graph's weights.
  const void* dot = dotted.empty() ? nullptr : memrchr(dotted.data(), '.', dotted.size());
  return dot == nullptr ? std::string_view() : std::string_view(dotted.data(), static_cast<const char*>(dot));
}

std::string_view last_component(std::string_view dotted) { return dotted.substr(dotted.rfind('.') + 1); }

}  // namespace fxfit
