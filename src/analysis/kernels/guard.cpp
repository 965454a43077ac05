#include "fxfit/analysis/guard.h"

#include "analysis/kernels/kernel_budget.h"
#include "analysis/kernels/kernel_footprint.h"
#include "fxfit/core/error.h"

namespace fxfit {
namespace {

void fall_back(KernelResult& result, FallbackReason reason, KernelFault fault = {}) {
  result.decision = KernelDecision::kFallback;
  result.reason = reason;
  result.fault = std::move(fault);
}

void judge_plan(const GroupPlan& plan, const Settings& settings, KernelResult& result) {
  try {
    const Footprint& footprint = result.footprint.emplace(benchmark_footprint(plan, settings.group_rounding));
    result.decision = KernelDecision::kGrouped;
    if (settings.device && footprint.total_bytes > result.budget_bytes) {
      fall_back(result, FallbackReason::kOverBudget);
      result.remedies = budget_remedies(footprint.total_bytes, *settings.device, settings.benchmark_memory_ratio);
    }
  } catch (const KernelFault& fault) {
    fall_back(result, fault.is_of_the_groups() ? FallbackReason::kUnsupportedPlan : FallbackReason::kUnbounded, fault);
  } catch (const Error& error) {
    fall_back(result, FallbackReason::kUnbounded, {.name = error.what()});
  }
}

}  // namespace

KernelResult judge_kernel(const KernelMeta& kernel, const Settings& settings) {
  KernelResult result{.name = kernel.name,
                      .line = kernel.line,
                      .identity = kernel.identity,
                      .is_for_another_device = kernel.is_for_another_device};
  if (settings.device) {
    result.budget_bytes = benchmark_budget(settings.device->memory_bytes, settings.benchmark_memory_ratio);
  }
  if (kernel.plan) {
    judge_plan(*kernel.plan, settings, result);
  } else if (kernel.has_argument_specs || kernel.auto_blockify) {
    fall_back(result, FallbackReason::kRecorded);
  }
  result.auto_blockify =
      result.decision == KernelDecision::kFallback && (kernel.has_dynamic_axis || kernel.auto_blockify);
  return result;
}

}  // namespace fxfit
