#pragma once

#include <span>
#include <vector>

#include "fxfit/analysis/kernel_result.h"
#include "fxfit/analysis/program_result.h"
#include "fxfit/analysis/settings.h"

namespace fxfit {

// A result for each of a run's programs, in order, with forward and backward ones paired into steps. Gives each grouped
// kernel that they launch its `launch`. Throws Error, with the program's path, for a size past 63 bits.
std::vector<ProgramResult> check_programs(std::span<const Program> programs, const Settings& settings,
                                          std::span<KernelResult> kernels);

}  // namespace fxfit
