#pragma once

#include <string>

#include "fxfit/report/report.h"

namespace fxfit {

// Why the guard decides as it does, and what would change that.
std::string kernel_message(const KernelResult& kernel);
// If not, torch_npu's grouping is beside the point.
bool has_npu_kernels(const Report& report);
// "kernels.py:12".
std::string kernel_place(const KernelResult& kernel);
// "grouped", or "fallback: over budget".
std::string describe_decision(const KernelResult& kernel);
std::string_view describe_reason(FallbackReason reason);

}  // namespace fxfit
