#include "analysis/device/recording.h"

#include <algorithm>
#include <utility>

namespace fxfit {
namespace {

// Together they bound a replay's time, and keep its sums within 63 bits.
constexpr int64_t kMaxAllocations = int64_t{1} << 22;
constexpr int64_t kMaxBytesPerUnit = int64_t{1} << 40;

// What a step counts against kMaxAllocations.
int64_t units(const DeviceRecording::Step& step) {
  return std::min(step.bytes / kMaxBytesPerUnit + 1, kMaxAllocations + 1) * step.count;
}

}  // namespace

void DeviceRecording::allocate(BlockId id, const Block& block) {
  if (block.place != Place::kDevice || block.count == 0 || block.bytes == Bytes()) return;
  const int64_t count = block.bytes.known() ? std::min(block.count, kMaxAllocations + 1) : kMaxAllocations + 1;
  steps_.push_back({std::max<int64_t>(block.bytes.at_least(), 1), id, static_cast<uint32_t>(count)});
  allocations_ = std::min(allocations_ + units(steps_.back()), kMaxAllocations + 1);
  if (id.index >= held_.size()) held_.resize(id.index + size_t{1});
  held_[id.index] = static_cast<uint32_t>(steps_.size());
}

void DeviceRecording::free(BlockId id, const Block& /*block*/) {
  if (id.index < held_.size() && std::exchange(held_[id.index], 0) != 0) steps_.push_back({.block = id});
}

void DeviceRecording::empty_cache() { steps_.emplace_back(); }

void DeviceRecording::restart() {
  size_t kept = 0;
  allocations_ = 0;
  for (size_t position = 0; position < steps_.size(); ++position) {
    const Step step = steps_[position];
    if (!step.block || held_[step.block.index] != position + 1) continue;
    steps_[kept++] = step;
    held_[step.block.index] = static_cast<uint32_t>(kept);
    allocations_ = std::min(allocations_ + units(step), kMaxAllocations + 1);
  }
  steps_.resize(kept);
}

bool DeviceRecording::can_be_replayed() const { return allocations_ <= kMaxAllocations; }

}  // namespace fxfit
