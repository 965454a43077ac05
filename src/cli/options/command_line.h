#pragma once

#include <string>
#include <variant>

#include "cli/options/options.h"

namespace fxfit {

// What to do, or the text that --help or --version asks for. Throws Error for bad usage.
std::variant<Options, std::string> parse_command_line(int argc, const char* const* argv);

}  // namespace fxfit
