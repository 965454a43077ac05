#include "read/json/stencil.h"

#include <cstdint>
#include <utility>

namespace fxfit::json {
namespace {

// The offset of the closing quote of the string whose contents start here, or the text's size.
size_t end_of_string(std::string_view text, size_t start) {
  for (size_t quote = text.find('"', start); quote != std::string_view::npos; quote = text.find('"', quote + 1)) {
    size_t backslashes = 0;
    while (quote - backslashes > start && text[quote - backslashes - 1] == '\\') ++backslashes;
    if (backslashes % 2 == 0) return quote;
  }
  return text.size();
}

}  // namespace

Stencil::Stencil(std::string_view text, std::span<const size_t> blanks) {
  size_t start = 0;
  for (const size_t blank : blanks) {
    fixed_.push_back(text.substr(start, blank - start));
    start = end_of_string(text, blank);
  }
  fixed_.push_back(text.substr(start));
}

size_t Stencil::match(std::string_view text, std::vector<std::string_view>& strings) const {
  strings.clear();
  size_t at = 0;
  for (const std::string_view fixed : fixed_) {
    if (at > 0) {
      const size_t start = std::exchange(at, end_of_string(text, at));
      strings.emplace_back(text.data() + start, at - start);
    }
    if (!text.substr(at).starts_with(fixed)) return 0;
    at += fixed.size();
  }
  return at;
}

bool is_plain(std::string_view string) {
  uint8_t others = 0;  // With no early exit, the loop is vectorized.
  for (const char character : string) others |= static_cast<int8_t>(character) < ' ' || character == '\\' ? 1 : 0;
  return others == 0;
}

size_t length_of_object(std::string_view text) {
  if (!text.starts_with('{')) return 0;
  size_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '{') ++depth;
    if (text[at] == '}' && --depth == 0) return at + 1;
    if (text[at] == '"') at = end_of_string(text, at + 1);
  }
  return 0;
}

}  // namespace fxfit::json
