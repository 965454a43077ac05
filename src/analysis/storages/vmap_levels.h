#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>

#include "analysis/operators/operators.h"

namespace fxfit {

// Under torch.vmap an export records the sizes of one sample. This follows which values hold a whole batch of them.
class VmapLevels {
 public:
  // For each call in program order: the samples in each of its results. Empty if that is unknown.
  std::optional<int64_t> enter(const OperatorCall& call);

 private:
  static constexpr size_t kLevels = 64;  // PyTorch's own limit.

  IdVector<ValueId, std::bitset<kLevels>> levels_;  // Empty until the first vmap.
  std::array<std::optional<int64_t>, kLevels> batch_sizes_;
};

}  // namespace fxfit
