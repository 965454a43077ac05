#pragma once

#include "fxfit/analysis/kernel_result.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/model/kernel.h"

namespace fxfit {

// Throws UnsupportedPlan if the groups cannot be built, and Error if a size cannot be evaluated.
Footprint benchmark_footprint(const GroupPlan& plan, GroupRounding rounding);

}  // namespace fxfit
