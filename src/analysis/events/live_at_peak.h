#pragma once

#include <cstdint>
#include <vector>

#include "analysis/events/events.h"

namespace fxfit {

// A block that has a tag.
struct TaggedBytes {
  TensorTag tensor;
  Bytes bytes;  // Of all its copies.
};

// Keeps which tensors were on the device at the first moment at which it held the most.
class LiveAtPeakSink final : public EventSink {
 public:
  void allocate(BlockId id, const Block& block) override;
  void free(BlockId id, const Block& block) override;
  void make_room_for(size_t blocks) override {
    lives_.reserve(blocks);
    life_of_.reserve(blocks);
    freed_since_peak_.reserve(blocks);
  }

  // Forgets the peak, and keeps what is held.
  void restart();
  // Of the blocks that have a tag, the few largest, in order.
  [[nodiscard]] std::vector<TaggedBytes> largest(size_t count) const;

 private:
  struct Life {
    BlockId id;
    TensorTag tensor;
    Bytes bytes;
    uint64_t born;
  };

  std::vector<Life> lives_;  // In no order.
  IdVector<BlockId, uint32_t> life_of_;
  std::vector<TaggedBytes> freed_since_peak_;  // Of those that were live at it.
  RunningBytes held_;
  int64_t peak_ = 0;
  uint64_t now_ = 0;  // Counts allocations.
  uint64_t peak_time_ = 0;
};

}  // namespace fxfit
