#pragma once

#include "fxfit/analysis/kernel_result.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/model/kernel.h"

namespace fxfit {

// Whether torch_npu keeps the kernel's grouped autotuning, and why. Faulty metadata is a decision too, never an Error.
// The caller sets the result's path.
KernelResult judge_kernel(const KernelMeta& kernel, const Settings& settings);

}  // namespace fxfit
