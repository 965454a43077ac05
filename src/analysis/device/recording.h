#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/events/events.h"

namespace fxfit {

// Keeps the device's allocations and frees in order, so that an allocator can replay them at any capacity.
class DeviceRecording final : public EventSink {
 public:
  // `count` allocations of `bytes` each, which are freed together. With no bytes it is their free, and with no block
  // either, `empty_cache()`.
  struct Step {
    int64_t bytes = 0;
    BlockId block;
    uint32_t count = 0;
  };

  void allocate(BlockId id, const Block& block) override;
  void free(BlockId id, const Block& block) override;
  void empty_cache() override;

  // Forgets all but what is held, as if that had just been allocated on an empty device.
  void restart();

  [[nodiscard]] std::span<const Step> steps() const { return steps_; }
  // One more than the largest index of a block.
  [[nodiscard]] size_t block_count() const { return held_.size(); }
  // False if a size is unknown, or if there are more allocations or bytes than a replay takes on.
  [[nodiscard]] bool can_be_replayed() const;

 private:
  std::vector<Step> steps_;
  std::vector<uint32_t> held_;  // For each block, one more than the position of its allocation, or 0 if it is not held.
  int64_t allocations_ = 0;
};

}  // namespace fxfit
