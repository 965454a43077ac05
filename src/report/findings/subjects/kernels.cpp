#include "report/findings/subjects/kernels.h"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"
#include "fxfit/core/units.h"
#include "report/findings/subjects/subjects.h"

namespace fxfit {
namespace {

std::string describe(const DominantArgument& argument) {
  const auto list = [](const std::vector<int64_t>& values) { return excerpt(fmt::to_string(fmt::join(values, ", "))); };
  return fmt::format("{} takes {} in group {} as {} of size [{}], stride [{}]", excerpt(argument.name),
                     format_size(argument.bytes), argument.group_id, argument.dtype.name(), list(argument.size),
                     list(argument.stride));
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

std::string cause_text(const KernelFault& fault) {
  using enum KernelFault::Cause;
  const std::string feature = excerpt(fault.feature);
  const std::string name = excerpt(fault.name);
  switch (fault.cause) {
    case kUnreadable: break;
    case kAxisTwice: return fmt::format("axis {} is in group_features twice", name);
    case kNoBuckets: return fmt::format("feature '{}' has no buckets", feature);
    case kSeveralAxes:
      return fmt::format("feature '{}' has {} axes, but source {} takes one", feature, fault.value, name);
    case kUnknownSource: return fmt::format("feature '{}' has the unknown source '{}'", feature, name);
    case kStaticSize: return fmt::format("axis {} of feature '{}' has the static size {}", name, feature, fault.value);
    case kTwoDynamicAxes:
      return fmt::format("feature '{}' multiplies the dynamic axes {} and {}, and only one may be dynamic", feature,
                         name, excerpt(fault.other_name));
    case kUnreachable: return fmt::format("no size reaches any range of feature '{}'", feature);
    case kTooManyGroups:
      return fmt::format("its features make more than the limit of {}",
                         format_count(limits::kGroupsPerKernel, "group"));
    case kTooManyTerms:
      return fmt::format("{} with {} each are past the limit of {} for one kernel",
                         format_count(fault.position, "group"), format_count(fault.value, "size term"),
                         format_count(limits::kTermsPerKernel, "term"));
    case kZeroDivisor: return "a size is divided by zero";
    case kNegativeSize: return fmt::format("dimension {} has the negative size {}", fault.position, fault.value);
    case kNegativeStride: return fmt::format("dimension {} has the negative stride {}", fault.position, fault.value);
  }
  return fault.name;
}

std::string fault_text(const KernelFault& fault) {
  if (!fault.group) return cause_text(fault);
  return fmt::format("argument {} in group {}: {}", excerpt(fault.argument), *fault.group, cause_text(fault));
}

}  // namespace

std::string kernel_message(const KernelResult& kernel) {
  if (kernel.reason == FallbackReason::kOverBudget) return over_budget_message(kernel);
  if (kernel.reason == FallbackReason::kUnbounded)
    return "its benchmarks cannot be sized, on any device: " + fault_text(kernel.fault);
  if (kernel.reason == FallbackReason::kUnsupportedPlan)
    return "its groups cannot be built, on any device: " + fault_text(kernel.fault);
  if (kernel.reason == FallbackReason::kRecorded) {
    return "it fell back when it was compiled, which erased its groups; to judge it for a device, capture its "
           "metadata during compilation";
  }
  return kernel.footprint ? grouped_message(*kernel.footprint, kernel.budget_bytes)
                          : "it was compiled without grouped autotuning";
}

bool has_npu_kernels(const Report& report) {
  return !std::ranges::all_of(report.kernels, &KernelResult::is_for_another_device);
}

std::string kernel_place(const KernelResult& kernel) {
  return kernel.line ? fmt::format("{}:{}", kernel.path, *kernel.line) : kernel.path;
}

std::string describe_decision(const KernelResult& kernel) {
  if (kernel.reason) return fmt::format("fallback: {}", describe_reason(*kernel.reason));
  return kernel.decision == KernelDecision::kNotGrouped ? "not grouped" : std::string(spelling(kernel.decision));
}

std::string_view describe_reason(FallbackReason reason) {
  constexpr std::array<std::string_view, 4> kPhrases = {"over budget", "unbounded", "unsupported plan",
                                                        "at compile time"};
  return kPhrases[static_cast<size_t>(reason)];
}

}  // namespace fxfit
