#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "read/inductor/literal.h"

namespace fxfit {

// Gives the next line of the source, or nothing at its end.
using NextLine = std::function<std::optional<std::string_view>()>;

// Reads the bracketed value that `line` starts with into the tree, as data: nothing is evaluated. It takes further
// lines only while a bracket is open, and returns the rest of the last one. Throws Error for a literal that is
// malformed, cut off or nested past the limit.
std::string_view read_python_literal(std::string_view line, const NextLine& next_line, LiteralTree& tree);

}  // namespace fxfit
