#pragma once

#include <string>
#include <string_view>

#include "fxfit/read/load.h"

namespace fxfit {

// The kernels and wrappers in Inductor's generated Python, or in a log or trace of it. Other text has none. The path
// is given to each program, and finds the layouts that a debug folder keeps beside a wrapper. Throws Error, with the
// line, for a kernel that cannot be read.
Contents read_inductor_output(std::string_view text, const std::string& path);

}  // namespace fxfit
