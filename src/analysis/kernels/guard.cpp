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

// So that it works as it is written.
std::string size_rounded_up(int64_t bytes) {
  for (const auto& [name, unit] : {std::pair("TiB", 1LL << 40), {"GiB", 1LL << 30}, {"MiB", 1LL << 20}}) {
    if (bytes < unit) continue;
    const int64_t hundredths = bytes / unit * 100 + ceil_div(bytes % unit * 100, unit);
    return fmt::format("{}.{:02} {}", hundredths / 100, hundredths % 100, name);
  }
  return fmt::format("{} B", bytes);
}

// Empty if no device could do.
std::string device_advice(const BudgetRemedies& remedies) {
  if (!remedies.memory_bytes) return {};
  const std::string memory = fmt::format("{} of device memory", size_rounded_up(*remedies.memory_bytes));
  if (remedies.preset_ratio) {
    return fmt::format("{}, or on {} with --benchmark-memory-ratio {}", memory, remedies.preset,
                       *remedies.preset_ratio);
  }
  return fmt::format("{} ({})", memory, remedies.preset.empty() ? "more than any Ascend preset" : remedies.preset);
}

std::string budget_advice(const BudgetRemedies& remedies) {
  const std::string device = device_advice(remedies);
  if (remedies.ratio) {
    return fmt::format("it stays grouped with --benchmark-memory-ratio {}{}{}", *remedies.ratio,
                       device.empty() ? "" : ", or with ", device);
  }
  return fmt::format("no ratio up to 1 is enough on this device{}{}", device.empty() ? "" : "; it stays grouped with ",
                     device);
}

std::string over_budget_message(const KernelResult& kernel) {
  const Footprint footprint = kernel.footprint.value_or(Footprint());
  const int64_t budget = kernel.budget_bytes.value_or(0);
  const bool look_equal = format_size(footprint.total_bytes) == format_size(budget);
  const auto size = [&](int64_t bytes) { return look_equal ? format_count(bytes, "byte") : format_size(bytes); };
  return fmt::format("benchmarks need {}, over the budget of {}; {}{}", size(footprint.total_bytes), size(budget),
                     footprint.dominant_arg ? describe(*footprint.dominant_arg) + "; " : "",
                     budget_advice(kernel.remedies.value_or(BudgetRemedies())));
}

std::string grouped_message(const Footprint& footprint, std::optional<int64_t> budget) {
  const std::string need = fmt::format("benchmarks need {}", format_size(footprint.total_bytes));
  return budget ? fmt::format("{}, within the budget of {}", need, format_size(*budget))
                : need + "; give --device or --device-memory to judge that";
}

std::string message_of(const KernelResult& kernel) {
  if (kernel.reason == FallbackReason::kOverBudget) return over_budget_message(kernel);
  if (kernel.reason == FallbackReason::kUnbounded)
    return "its benchmarks cannot be sized, on any device: " + kernel.fault;
  if (kernel.reason == FallbackReason::kUnsupportedPlan)
    return "its groups cannot be built, on any device: " + kernel.fault;
  if (kernel.reason == FallbackReason::kRecorded) {
    return "it fell back when it was compiled, which erased its groups; to judge it for a device, capture its "
           "metadata during compilation";
  }
  return kernel.footprint ? grouped_message(*kernel.footprint, kernel.budget_bytes)
                          : "it was compiled without grouped autotuning";
}

void fall_back(KernelResult& result, FallbackReason reason, std::string fault = {}) {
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
  } catch (const UnsupportedPlan& fault) {
    fall_back(result, FallbackReason::kUnsupportedPlan, fault.what());
  } catch (const Error& fault) {
    fall_back(result, FallbackReason::kUnbounded, fault.what());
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
  result.message = message_of(result);
  return result;
}

}  // namespace fxfit
