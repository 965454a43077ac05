#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace fxfit::json {

// The text of a JSON value that has been parsed, with the contents of some strings left blank. Another text that
// matches it differs only in those, so it needs no parsing. The text must outlive it.
class Stencil {
 public:
  // Each blank is the offset of a string's first character. They ascend.
  Stencil(std::string_view text, std::span<const size_t> blanks);

  // The length of the value that `text` starts with, or 0 if it does not match. `strings` gets what stands in each
  // blank, as it is written and unchecked.
  size_t match(std::string_view text, std::vector<std::string_view>& strings) const;

 private:
  std::vector<std::string_view> fixed_;  // Before, between and after the blanks.
};

// Whether a string means what it spells: it has no escape, and nothing that a parser would have to validate.
bool is_plain(std::string_view string);

// Of the object that `text` starts with, going by its braces and quotes alone. 0 if it is none, or does not end.
size_t length_of_object(std::string_view text);

}  // namespace fxfit::json
