#pragma once

#include <cstdint>
#include <vector>

#include "analysis/events/events.h"

namespace fxfit {

// Keeps which tensors were on the device at the first moment at which it held the most.
class LiveAtPeakSink final : public EventSink {
 public:
  void allocate(BlockId id, const Block& block) override;
  void free(BlockId id, const Block& block) override;

  // Forgets the peak, and keeps what is held.
  void restart();
  // Of the blocks that have a tag, at most `count`, the largest first.
  [[nodiscard]] std::vector<Block> largest(size_t count) const;

 private:
  struct Life {
    BlockId id;
    Block block;
    uint64_t born;
  };

  std::vector<Life> lives_;  // In no order.
  IdVector<BlockId, uint32_t> life_of_;
  std::vector<Block> freed_since_peak_;  // Of those that were live at it.
  RunningBytes held_;
  int64_t peak_ = 0;
  uint64_t now_ = 0;  // Counts allocations.
  uint64_t peak_time_ = 0;
};

}  // namespace fxfit
