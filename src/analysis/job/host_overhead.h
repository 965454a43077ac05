#pragma once

#include "analysis/run/sized_model.h"
#include "fxfit/analysis/settings.h"

namespace fxfit {

// Sets what a calibration's host needs besides tensors: for its processes, and for saving the result.
void add_host_overhead(const SizedModel& sized, const Settings& settings, HostNeed& host);

}  // namespace fxfit
