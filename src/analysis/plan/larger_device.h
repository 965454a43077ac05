#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>

#include "fxfit/analysis/settings.h"
#include "fxfit/core/bytes.h"

namespace fxfit {

// How far past its first guess a search may go.
enum class Reach : uint8_t { kQuarter, kAny };

// Each was tried. Both are empty if no device would do.
struct LargerDevice {
  std::optional<int64_t> memory_bytes;
  std::optional<Device> preset;  // The smallest, of the same back end.
};

// `reserved` is what the allocator needs at the least. The need itself can depend on the device: GPTQ sizes its batches
// by the free memory, a reserve may be a share, and a larger budget lets more kernels run their benchmarks.
LargerDevice find_larger_device(const Settings& settings, Bytes reserved,
                                absl::FunctionRef<bool(const Settings&)> passes, Reach reach = Reach::kAny);

// The least size from `guess` up that passes, among those that two decimals spell, such as 22.48 GiB. So the size that
// is printed is the one that was tried. Empty if no size passes.
std::optional<int64_t> least_size(int64_t guess, absl::FunctionRef<bool(int64_t)> passes, Reach reach = Reach::kAny);

}  // namespace fxfit
