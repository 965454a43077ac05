#pragma once

#include "analysis/run/sized_model.h"
#include "fxfit/analysis/settings.h"

namespace fxfit {

// Sets what a calibration's processes need of the host besides tensors.
void add_host_overhead(const SizedModel& sized, const Settings& settings, HostNeed& host);

}  // namespace fxfit
