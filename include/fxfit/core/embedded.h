#pragma once

#include <string_view>

namespace fxfit {

// A file that the build compiled in, by its file name, such as "devices.tsv".
std::string_view embedded_file(std::string_view name);

std::string_view tool_version();

}  // namespace fxfit
