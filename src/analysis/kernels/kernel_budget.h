#pragma once

#include <cstdint>
#include <string>

#include "fxfit/core/devices.h"

namespace fxfit {

// The share of a device that one kernel's benchmark may take, in the double arithmetic that torch_npu uses.
int64_t benchmark_budget(int64_t memory_bytes, double ratio);

// The smallest ratio and the smallest device that would hold a footprint which is over its budget, as a sentence.
// Its figures are rounded up, so each works as it is written.
std::string budget_advice(int64_t footprint_bytes, const Device& device, double ratio);

}  // namespace fxfit
