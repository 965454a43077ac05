#pragma once

#include <string_view>
#include <vector>

#include "fxfit/model/kernel.h"

namespace fxfit {

// The kernels in Inductor's generated Python, or in a TORCH_LOGS or TORCH_TRACE log, copies included. Other text has
// none. Throws Error, with the line, for an inductor_meta that is cut off or malformed.
std::vector<KernelMeta> read_inductor_text(std::string_view text);

}  // namespace fxfit
