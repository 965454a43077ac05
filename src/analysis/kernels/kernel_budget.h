#pragma once

#include <cstdint>
#include <optional>

#include "fxfit/analysis/kernel_result.h"
#include "fxfit/core/devices.h"

namespace fxfit {

// The share of a device that one kernel's benchmark may take, in the double arithmetic that torch_npu uses.
int64_t benchmark_budget(int64_t memory_bytes, double ratio);

// For a footprint that is over its budget.
BudgetRemedies budget_remedies(int64_t footprint_bytes, const Device& device, double ratio);

// The largest ratio, to three digits, at which a footprint is over its budget.
std::optional<double> fallback_ratio(int64_t footprint_bytes, int64_t memory_bytes);

}  // namespace fxfit
