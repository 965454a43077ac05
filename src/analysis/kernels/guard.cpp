#include "fxfit/analysis/guard.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/kernels/kernel_budget.h"
#include "analysis/kernels/kernel_footprint.h"
#include "analysis/kernels/kernel_groups.h"
#include "fxfit/core/text.h"
#include "fxfit/core/units.h"

namespace fxfit {
namespace {

std::string describe(const DominantArgument& argument) {
  const auto list = [](const std::vector<int64_t>& values) { return excerpt(fmt::to_string(fmt::join(values, ", "))); };
  return fmt::format("{} takes {} in group {} as {} of size [{}], stride [{}]", excerpt(argument.name),
                     format_size(argument.bytes), argument.group_id, argument.dtype.name(), list(argument.size),
                     list(argument.stride));
}

std::string over_budget_message(const Footprint& footprint, const Device& device, double ratio) {
  const int64_t budget = benchmark_budget(device.memory_bytes, ratio);
  const bool look_equal = format_size(footprint.total_bytes) == format_size(budget);
  const auto size = [&](int64_t bytes) { return look_equal ? format_count(bytes, "byte") : format_size(bytes); };
  return fmt::format("benchmarks need {}, over the budget of {}; {}{}", size(footprint.total_bytes), size(budget),
                     footprint.dominant_arg ? describe(*footprint.dominant_arg) + "; " : "",
                     budget_advice(footprint.total_bytes, device, ratio));
}

std::string grouped_message(const Footprint& footprint, std::optional<int64_t> budget) {
  const std::string need = fmt::format("benchmarks need {}", format_size(footprint.total_bytes));
  return budget ? fmt::format("{}, within the budget of {}", need, format_size(*budget))
                : need + "; give --device or --device-memory to judge that";
}

void fall_back(KernelResult& result, FallbackReason reason, std::string message) {
  result.decision = KernelDecision::kFallback;
  result.reason = reason;
  result.message = std::move(message);
}

void judge_plan(const GroupPlan& plan, const Settings& settings, KernelResult& result) {
  try {
    const Footprint& footprint = result.footprint.emplace(benchmark_footprint(plan, settings.group_rounding));
    if (settings.device && footprint.total_bytes > result.budget_bytes) {
      fall_back(result, FallbackReason::kOverBudget,
                over_budget_message(footprint, *settings.device, settings.benchmark_memory_ratio));
    } else {
      result.decision = KernelDecision::kGrouped;
      result.message = grouped_message(footprint, result.budget_bytes);
    }
  } catch (const UnsupportedPlan& fault) {
    fall_back(result, FallbackReason::kUnsupportedPlan,
              fmt::format("its groups cannot be built, on any device: {}", fault.what()));
  } catch (const Error& fault) {
    fall_back(result, FallbackReason::kUnbounded,
              fmt::format("its benchmarks cannot be sized, on any device: {}", fault.what()));
  }
}

}  // namespace

KernelResult judge_kernel(const KernelMeta& kernel, const Settings& settings) {
  KernelResult result{.name = kernel.name, .line = kernel.line};
  if (settings.device) {
    result.budget_bytes = benchmark_budget(settings.device->memory_bytes, settings.benchmark_memory_ratio);
  }
  if (kernel.plan) {
    judge_plan(*kernel.plan, settings, result);
  } else if (kernel.has_argument_specs || kernel.auto_blockify) {
    fall_back(result, FallbackReason::kRecorded,
              "it fell back when it was compiled, which erased its groups; to judge it for a device, capture its "
              "metadata during compilation");
  } else {
    result.message = "it was compiled without grouped autotuning";
  }
  result.auto_blockify =
      result.decision == KernelDecision::kFallback && (kernel.has_dynamic_axis || kernel.auto_blockify);
  return result;
}

}  // namespace fxfit
