#pragma once

#include <string_view>

#include "fxfit/model/kernel.h"
#include "read/inductor/literal.h"

namespace fxfit {

inline constexpr std::string_view kUnnamedKernel = "(unnamed)";

// The kernel that an inductor_meta dict describes. What is wrong inside the dict goes into the plan's faults.
KernelMeta kernel_from_meta(const Literal& meta);

}  // namespace fxfit
