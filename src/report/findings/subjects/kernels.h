#pragma once

#include <string>

#include "fxfit/analysis/kernel_result.h"

namespace fxfit {

// Why the guard decides as it does, and what would change that.
std::string kernel_message(const KernelResult& kernel);

}  // namespace fxfit
