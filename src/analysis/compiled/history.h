#pragma once

#include <cstddef>
#include <vector>

#include "analysis/events/events.h"

namespace fxfit {

// Keeps how long each block lived, so that any moment can be looked at afterwards. A moment is the index of the
// allocation that has just been made.
class History final : public EventSink {
 public:
  struct Life {
    Block block;
    uint32_t step = 0;
    int64_t device_bytes = 0;  // At least, with it.
    size_t end = SIZE_MAX;     // The first moment without it.
  };

  void allocate(BlockId id, const Block& block) override;
  void free(BlockId id, const Block& block) override;
  void mark(const Mark& mark) override { step_ = mark.step; }

  [[nodiscard]] size_t moments() const { return lives_.size(); }
  const Life& operator[](size_t moment) const { return lives_[moment]; }
  // The first at which the device held the most, in a range that is not empty.
  [[nodiscard]] size_t worst_moment(size_t first, size_t end) const;
  [[nodiscard]] std::vector<const Block*> held_at(size_t moment) const;

 private:
  std::vector<Life> lives_;
  std::vector<size_t> moment_of_block_;
  RunningBytes device_;
  uint32_t step_ = 0;
};

}  // namespace fxfit
