#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "analysis/events/events.h"
#include "fxfit/model/recording.h"

namespace fxfit {

// Set in Block::stream for a private pool, such as a CUDA graph's, whose segments are never given back.
inline constexpr uint32_t kPrivatePool = uint32_t{1} << 31;

inline uint32_t stream_of(const Recording& recording, uint32_t pool) {
  return pool | (recording.pools[pool].is_private ? kPrivatePool : 0);
}

// Keeps the device's allocations and frees in order, so that an allocator can replay them at any capacity.
class DeviceRecording final : public EventSink {
 public:
  // `count` allocations of `bytes` each, which are freed together. With no bytes it is their free, and with no block
  // either, `empty_cache()`.
  struct Step {
    int64_t bytes = 0;
    BlockId block;
    uint32_t count = 0;
    uint32_t stream = 0;  // In streams().
  };

  // What a snapshot tells of the allocator that it was taken from.
  struct Origin {
    bool is_expandable = false;
    bool is_npu = false;
    std::vector<RecordedSegment> segments;   // At the start. Their pools are indices of streams().
    std::vector<int64_t> block_addresses;    // For the first steps, which allocate what was held at the start.
    std::vector<int64_t> segment_addresses;  // Of every segment, in the order in which they were taken.
  };

  void allocate(BlockId id, const Block& block) override;
  void free(BlockId id, const Block& block) override;
  void empty_cache() override;
  // Comes right after the blocks that the snapshot starts with have been allocated, in their order.
  void start_from(const Recording& recording) override;

  // Forgets all but what is held, as if that had just been allocated on an empty device.
  void restart();

  // For a replay of how the run began. Nothing may be recorded afterwards.
  void keep_first(size_t steps) { steps_.resize(steps); }

  // Some steps that repeat earlier ones are left out.
  void abridge() { is_abridged_ = true; }
  // It is of a job so long that even steps within a layer are.
  void make_brief() { is_abridged_ = is_brief_ = true; }
  // So many blocks are freed together, each between others that stay.
  void note_holes(int64_t count) { holes_ = std::max(holes_, count); }

  [[nodiscard]] int64_t holes() const { return holes_; }
  [[nodiscard]] bool is_brief() const { return is_brief_; }
  [[nodiscard]] bool is_abridged() const { return is_abridged_; }
  [[nodiscard]] std::span<const Step> steps() const { return steps_; }
  // Each Block::stream that was used.
  [[nodiscard]] std::span<const uint32_t> streams() const { return streams_; }
  [[nodiscard]] const Origin& origin() const { return origin_; }
  // One more than the largest index of a block.
  [[nodiscard]] size_t block_count() const { return held_.size(); }
  // The largest that was freed before some other was allocated.
  [[nodiscard]] int64_t largest_reused_block() const;
  [[nodiscard]] int64_t largest_weight() const { return largest_weight_; }
  // False if a size is unknown, or if there are more allocations or bytes than a replay takes on.
  [[nodiscard]] bool can_be_replayed() const;

 private:
  uint32_t index_of_stream(uint32_t stream);

  std::vector<Step> steps_;
  std::vector<uint32_t> held_;  // For each block, one more than the position of its allocation, or 0 if it is not held.
  int64_t allocations_ = 0;
  int64_t largest_weight_ = 0;
  int64_t holes_ = 0;
  bool is_abridged_ = false;
  bool is_brief_ = false;
  std::vector<uint32_t> streams_{0};
  absl::flat_hash_map<uint32_t, uint32_t> stream_indices_;
  Origin origin_;
};

}  // namespace fxfit
