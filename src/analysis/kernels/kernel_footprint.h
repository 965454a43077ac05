#pragma once

#include "fxfit/analysis/kernel_result.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/model/kernel.h"

namespace fxfit {

// Throws KernelFault, or Overflow.
Footprint benchmark_footprint(const GroupPlan& plan, GroupRounding rounding);

}  // namespace fxfit
