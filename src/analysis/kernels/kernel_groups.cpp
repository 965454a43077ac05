#include "analysis/kernels/kernel_groups.h"

#include <algorithm>
#include <optional>

#include "fxfit/core/checked.h"
#include "fxfit/core/limits.h"

namespace fxfit {
namespace {

using FaultCause = KernelFault::Cause;

// (lower, upper], or open above.
struct SizeRange {
  int64_t lower;
  std::optional<int64_t> upper;

  [[nodiscard]] bool contains(int64_t size) const { return size > lower && (!upper || size <= *upper); }
  [[nodiscard]] int64_t aim() const { return upper ? *upper : checked_mul(lower, 2); }
};

SizeRange range_at(const GroupFeature& feature, size_t digit) {
  return {.lower = digit == 0 ? 0 : feature.buckets[digit - 1],
          .upper = digit < feature.buckets.size() ? std::optional(feature.buckets[digit]) : std::nullopt};
}

bool is_single_axis(const GroupFeature& feature) {
  return feature.source == "axis" || feature.source == "primary_axis";
}

bool is_product(const GroupFeature& feature) {
  return feature.source == "outer_product" || feature.source == "reduction_product";
}

void require_distinct_axes(const GroupPlan& plan) {
  IdVector<AxisId, bool> seen(plan.axes.size());
  for (const GroupFeature& feature : plan.features) {
    for (AxisId axis : feature.axes) {
      if (seen[axis]) throw KernelFault{.cause = FaultCause::kAxisTwice, .name = plan.axes[axis].name};
      seen[axis] = true;
    }
  }
}

void require_supported(const GroupPlan& plan, const GroupFeature& feature) {
  if (feature.buckets.empty()) throw KernelFault{FaultCause::kNoBuckets, feature.name};
  if (feature.axes.empty()) return;
  if (is_single_axis(feature)) {
    if (feature.axes.size() == 1) return;
    throw KernelFault{FaultCause::kSeveralAxes, feature.name, feature.source, {}, std::ssize(feature.axes)};
  }
  if (!is_product(feature)) throw KernelFault{FaultCause::kUnknownSource, feature.name, feature.source};

  const KernelAxis* dynamic = nullptr;
  for (AxisId id : feature.axes) {
    const KernelAxis& axis = plan.axes[id];
    if (axis.static_size) {
      if (*axis.static_size >= 1) continue;
      throw KernelFault{FaultCause::kStaticSize, feature.name, axis.name, {}, *axis.static_size};
    }
    if (dynamic != nullptr) {
      throw KernelFault{FaultCause::kTwoDynamicAxes, feature.name, dynamic->name, axis.name};
    }
    dynamic = &axis;
  }
}

// Unreachable groups count too: torch_npu lists them all.
void require_few_groups(const GroupPlan& plan) {
  size_t groups = 1;
  for (const GroupFeature& feature : plan.features) {
    groups *= feature.buckets.size() + 1;
    if (groups > limits::kGroupsPerKernel) {
      throw KernelFault{FaultCause::kTooManyGroups};
    }
  }
}

// The size of a product's dynamic axis that stands for the range, or nothing if no size lands in it.
std::optional<int64_t> dynamic_factor(SizeRange range, int64_t static_factor, GroupRounding rounding) {
  if (range.upper && rounding == GroupRounding::kFloor) {
    const int64_t size = floor_div(*range.upper, static_factor);
    if (size <= floor_div(range.lower, static_factor)) return std::nullopt;
    return std::max<int64_t>(1, size);
  }
  return std::max<int64_t>(1, ceil_div(range.aim(), static_factor));
}

}  // namespace

KernelGroups::KernelGroups(const GroupPlan& plan, GroupRounding rounding) {
  require_distinct_axes(plan);
  for (const GroupFeature& feature : plan.features) require_supported(plan, feature);
  require_few_groups(plan);

  for (const GroupFeature& feature : plan.features) {
    features_.push_back(reachable_ranges(plan, feature, rounding));
    count_ *= static_cast<int64_t>(features_.back().ranges.size());
    if (count_ == 0) throw KernelFault{FaultCause::kUnreachable, feature.name};
  }
  for (const KernelAxis& axis : plan.axes) current_.sizes.add(axis.static_size.value_or(1));
}

KernelGroups::Feature KernelGroups::reachable_ranges(const GroupPlan& plan, const GroupFeature& feature,
                                                     GroupRounding rounding) {
  Feature result{.radix = static_cast<int64_t>(feature.buckets.size()) + 1};
  int64_t static_factor = 1;
  for (AxisId axis : feature.axes) {
    const std::optional<int64_t> size = plan.axes[axis].static_size;
    if (size && is_product(feature)) {
      static_factor = checked_mul(static_factor, *size);
    } else {
      result.axis = axis;
    }
  }

  const auto size_for = [&](SizeRange range) -> std::optional<int64_t> {
    if (feature.axes.empty()) return 0;
    if (is_single_axis(feature)) return range.aim();
    if (result.axis) return dynamic_factor(range, static_factor, rounding);
    return range.contains(static_factor) ? std::optional(0) : std::nullopt;
  };
  for (int64_t digit = 0; digit < result.radix; ++digit) {
    if (const auto size = size_for(range_at(feature, digit))) result.ranges.push_back({digit, *size});
  }
  return result;
}

const KernelGroups::Group& KernelGroups::at(int64_t position) {
  current_.id = 0;
  int64_t place_value = 1;
  for (const Feature& feature : features_) {
    const auto choices = static_cast<int64_t>(feature.ranges.size());
    const ReachableRange& range = feature.ranges[position % choices];
    position /= choices;
    current_.id += range.digit * place_value;
    place_value *= feature.radix;
    if (feature.axis) current_.sizes[feature.axis] = range.axis_size;
  }
  return current_;
}

}  // namespace fxfit
