#include "analysis/device/capacity_search.h"

#include <algorithm>

namespace fxfit {
namespace {

constexpr size_t kMaxCheckpoints = 32;
constexpr size_t kLeastStride = 256;
// A checkpoint copies the lists of every stream, which are as large as so many steps.
constexpr size_t kStepsForStream = 64;
// About a tenth of a second. Where that is only a few replays, each further one would gain just one segment of many.
constexpr int64_t kSearchWork = 1 << 21;

}  // namespace

CapacitySearch::CapacitySearch(AllocatorKind kind, const DeviceRecording& recording, AddressOrder order)
    : steps_(recording.steps()),
      stride_(std::max({kLeastStride, steps_.size() / kMaxCheckpoints, recording.block_count(),
                        kStepsForStream * recording.streams().size()})),
      checkpoints_{CachingAllocator(kind, recording, CachingAllocator::kEndless, std::move(order))},
      work_left_(kSearchWork) {
  replay(CachingAllocator::kEndless);
}

void CapacitySearch::descend(int64_t enough) {
  while (safe_ > enough && !is_exact_ && work_left_ > 0) work_left_ -= replay(safe_ - 1);
}

bool CapacitySearch::fails_at(int64_t capacity) const {
  const size_t checkpoint = checkpoint_for(capacity);
  CachingAllocator allocator = checkpoints_[checkpoint];
  allocator.lower_capacity(capacity);
  const auto rest = steps_.subspan(checkpoint * stride_);
  return allocator.run(rest) < rest.size();
}

size_t CapacitySearch::checkpoint_for(int64_t capacity) const {
  size_t last = checkpoints_.size() - 1;
  while (last > 0 && checkpoints_[last].peak_reserved() > capacity) --last;
  return last;
}

int64_t CapacitySearch::replay(int64_t capacity) {
  const size_t checkpoint = checkpoint_for(capacity);
  while (checkpoints_.size() > checkpoint + 1) checkpoints_.pop_back();
  CachingAllocator allocator = checkpoints_.back();
  allocator.lower_capacity(capacity);
  for (auto rest = steps_.subspan(checkpoint * stride_); !rest.empty() && !is_exact_;) {
    const auto part = rest.first(std::min(stride_, rest.size()));
    rest = rest.subspan(part.size());
    is_exact_ = allocator.run(part) < part.size();
    if (!is_exact_ && !rest.empty()) checkpoints_.push_back(allocator);
  }
  has_broken_tie_ = has_broken_tie_ || allocator.has_broken_tie();
  if (!is_exact_) safe_ = allocator.peak_reserved();
  return allocator.work() - checkpoints_[checkpoint].work();
}

}  // namespace fxfit
