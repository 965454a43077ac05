#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "analysis/device/chunk_lists.h"
#include "analysis/device/recording.h"

namespace fxfit {

// From c10/core/AllocatorConfig.h. Blocks above the first are large, and their expandable segments grow by the second.
inline constexpr int64_t kSmallSize = 1 << 20;
inline constexpr int64_t kLargeBuffer = 20 << 20;

// Which allocator, under its default configuration.
struct AllocatorKind {
  bool expandable = false;           // expandable_segments:True.
  bool npu = false;                  // torch_npu's NPUCachingAllocator.cpp at 9e73e70, and not CUDA's.
  int64_t device_bytes = INT64_MAX;  // The whole device, which bounds an expandable segment.
};

// What the caching allocator takes from the device for a block that it has no room for.
int64_t segment_size(int64_t size);

// Of free blocks of one size the allocator takes that with the lowest address, and the driver decides where a segment
// lies. This gives the rank by address of the nth segment that is taken, counted from 0.
using AddressOrder = std::function<uint32_t(uint32_t)>;

AddressOrder ascending_addresses();
// The orders that a safe capacity is held against: ascending, descending, and then shuffled ones.
AddressOrder trial_addresses(uint32_t trial);
// As in the snapshot that the recording was played from. Any further segments lie above those.
AddressOrder recorded_addresses(const DeviceRecording& recording);

// PyTorch's DeviceCachingAllocator (c10/cuda/CUDACachingAllocator.cpp), on a device of some capacity. It is a value: a
// copy goes on from the same state.
class CachingAllocator {
 public:
  // More than any recording that can be replayed needs.
  static constexpr int64_t kEndless = int64_t{3} << 61;

  // It starts with a snapshot's own segments, if the snapshot is of the same kind of allocator.
  CachingAllocator(AllocatorKind kind, const DeviceRecording& recording, int64_t capacity,
                   AddressOrder order = ascending_addresses());

  // Returns how many steps it completed, which is fewer than all if it ran out of memory, or past a bound on work().
  size_t run(std::span<const DeviceRecording::Step> steps);

  // Every capacity from this one up to the actual one would have done just the same so far.
  [[nodiscard]] int64_t peak_reserved() const { return peak_reserved_; }
  // To one that would have done just the same so far.
  void lower_capacity(int64_t capacity) { capacity_ = capacity; }
  // Allocations and frees so far, and their equivalent in walking the lists.
  [[nodiscard]] int64_t work() const { return work_; }
  // Whether the order of the segments has decided between two free blocks.
  [[nodiscard]] bool has_broken_tie() const { return has_broken_tie_; }
  // The rank of a held block's segment, and its offset there.
  [[nodiscard]] std::pair<uint32_t, int64_t> place_of(BlockId block) const;

 private:
  using Entry = ChunkLists::Entry;
  using Index = ChunkLists::Index;  // In chunks_. The first is no chunk, and counts as used.
  enum class State : uint8_t { kUsed, kFree, kUnmapped };

  // A range of one segment, which PyTorch calls a Block. An expandable segment ends with its tail: an unmapped chunk
  // that reaches to the end of the address space, whatever its `size`.
  struct Chunk {
    int64_t offset = 0;
    int64_t size = 0;
    uint32_t segment = 0;  // Its rank by address.
    uint32_t pool = 0;
    Index previous = 0;
    Index next = 0;
    Index sibling = 0;  // The next chunk of the same recorded block, or the next spare one.
    State state = State::kUsed;
  };

  // Each stream has a small one, and after it a large one.
  struct Pool {
    bool is_private = false;
    int64_t page = 0;  // What an expandable segment grows by.
  };

  void lay_out(const DeviceRecording& recording);
  Index extend(Index last, Chunk chunk, int64_t end);
  [[nodiscard]] int64_t address_space(const Pool& pool) const;
  [[nodiscard]] int64_t rounded(int64_t bytes) const;
  [[nodiscard]] bool should_split(uint32_t pool, int64_t rest) const;
  Index allocate(int64_t bytes, uint32_t stream);
  Index take_best_fit(uint32_t pool, int64_t size);
  Index take_new(uint32_t pool, int64_t size);
  Index find_room(uint32_t pool_index, int64_t size);
  [[nodiscard]] bool grows_less(const Pool& pool, Index one, Index other) const;
  bool reserve(int64_t bytes);
  void release_cache();
  void unmap(Index index);

  Index add_chunk(const Chunk& chunk);
  Index split(Index index, int64_t size);
  Index merge_neighbours(Index index);
  void absorb_next(Index index);
  void discard(Index index);
  void list(Index index);
  void unlist(Index index);
  // Unmapped chunks are listed with no size, and so by address. Only expandable segments have any.
  [[nodiscard]] size_t list_of(uint32_t pool, State state) const {
    return state == State::kFree ? pool : pools_.size() + pool;
  }
  [[nodiscard]] bool is_tail(Index index) const {
    return chunks_[index].state == State::kUnmapped && chunks_[index].next == 0;
  }

  AllocatorKind kind_;
  AddressOrder order_;
  int64_t capacity_ = 0;
  int64_t reserved_ = 0;
  int64_t peak_reserved_ = 0;
  int64_t work_ = 0;
  uint32_t segments_ = 0;
  bool has_broken_tie_ = false;
  std::vector<Pool> pools_;
  std::vector<Chunk> chunks_;
  ChunkLists lists_;
  Index first_spare_ = 0;
  std::vector<Index> first_of_block_;
};

}  // namespace fxfit
