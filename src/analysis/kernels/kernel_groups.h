#pragma once

#include <cstdint>
#include <vector>

#include "fxfit/analysis/kernel_result.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/model/kernel.h"

namespace fxfit {

using AxisSizes = IdVector<AxisId, int64_t>;

// A kernel's reachable groups, in the order of their ids.
class KernelGroups {
 public:
  struct Group {
    int64_t id = 0;
    AxisSizes sizes;
  };

  // Throws KernelFault, or Overflow.
  KernelGroups(const GroupPlan& plan, GroupRounding rounding);

  [[nodiscard]] int64_t count() const { return count_; }

  // The reachable group at a position below count(). It is valid until the next call.
  const Group& at(int64_t position);

 private:
  struct ReachableRange {
    int64_t digit;
    int64_t axis_size;
  };
  struct Feature {
    AxisId axis;  // The one whose size follows the range, if any does.
    int64_t radix;
    std::vector<ReachableRange> ranges;
  };

  static Feature reachable_ranges(const GroupPlan& plan, const GroupFeature& feature, GroupRounding rounding);

  std::vector<Feature> features_;
  int64_t count_ = 1;
  Group current_;
};

}  // namespace fxfit
