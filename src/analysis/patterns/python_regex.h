#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace fxfit {

// An expression of Python's `re`, spelled so that PCRE2 reads the same in it.
struct RespelledRegex {
  std::string text;
  std::vector<size_t> origins;  // For each byte of the text and for its end, the place in the expression.
  bool is_ascii = false;        // By the flag (?a).
};

// Throws Error for what PCRE2 takes and Python does not. Other mistakes are left for PCRE2 to find.
RespelledRegex respell_python_regex(std::string_view expression);

}  // namespace fxfit
