#pragma once

#include <absl/container/btree_set.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "analysis/device/recording.h"

namespace fxfit {

// Which allocator, under its default configuration.
struct AllocatorKind {
  bool expandable = false;  // expandable_segments:True.
  bool npu = false;         // torch_npu's NPUCachingAllocator.cpp at 9e73e70, and not CUDA's.
};

// PyTorch's DeviceCachingAllocator (c10/cuda/CUDACachingAllocator.cpp) for one stream, on a device of some capacity.
// It is a value: a copy goes on from the same state.
class CachingAllocator {
 public:
  // More than any recording that can be replayed needs.
  static constexpr int64_t kEndless = int64_t{3} << 61;

  CachingAllocator(AllocatorKind kind, const DeviceRecording& recording, int64_t capacity);

  // Returns how many steps it completed, which is fewer than all if it ran out of memory, or past a bound on work().
  size_t run(std::span<const DeviceRecording::Step> steps);

  [[nodiscard]] int64_t peak_reserved() const { return peak_reserved_; }
  // Every capacity from this one up to the actual one would have done just the same so far.
  [[nodiscard]] int64_t least_alike_capacity() const;
  // To one that would have done just the same so far.
  void lower_capacity(int64_t capacity);
  // Allocations and frees so far, and their equivalent in walking the lists.
  [[nodiscard]] int64_t work() const { return work_; }

 private:
  using Index = uint32_t;  // In chunks_. The first is no chunk, and counts as used.
  enum class State : uint8_t { kUsed, kFree, kUnmapped };

  // A range of one segment, which PyTorch calls a Block. An expandable segment ends with its tail: an unmapped chunk
  // that reaches to the end of the address space, whatever its `size`.
  struct Chunk {
    int64_t offset = 0;
    int64_t size = 0;
    uint32_t segment = 0;  // Later segments are taken to have higher addresses.
    Index previous = 0;
    Index next = 0;
    Index sibling = 0;  // The next chunk of the same recorded block, or the next spare one.
    State state = State::kUsed;
    bool is_large = false;
  };

  // A chunk's place in a list, ordered as by BlockComparatorSize. Unmapped chunks are listed with no size, and so by
  // address.
  struct Entry {
    using absl_btree_prefer_linear_node_search = std::true_type;

    int64_t size = 0;
    uint32_t segment = 0;
    Index chunk = 0;
    int64_t offset = 0;

    bool operator<(const Entry& other) const {
      if (size != other.size) return size < other.size;
      return segment != other.segment ? segment < other.segment : offset < other.offset;
    }
  };
  using List = absl::btree_set<Entry>;

  struct Pool {
    int64_t page = 0;  // What an expandable segment grows by.
    int64_t address_space = 0;
    int64_t address_space_relied_on = 0;  // With less, some choice so far would have been another.
    List free;
    List unmapped;
  };

  Index allocate(int64_t bytes);
  Index take_best_fit(Pool& pool, int64_t size);
  Index take_new(bool is_large, int64_t size);
  Index find_room(bool is_large, int64_t size);
  bool grows_less(Pool& pool, Index one, Index other);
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
  Entry entry_of(Index index);
  List& list_of(const Chunk& chunk);
  Pool& pool_of(bool is_large) { return pools_[is_large ? 1 : 0]; }
  [[nodiscard]] bool is_tail(Index index) const {
    return chunks_[index].state == State::kUnmapped && chunks_[index].next == 0;
  }

  AllocatorKind kind_;
  int64_t capacity_ = 0;
  int64_t reserved_ = 0;
  int64_t peak_reserved_ = 0;
  int64_t work_ = 0;
  uint32_t segments_ = 0;
  std::array<Pool, 2> pools_;
  std::vector<Chunk> chunks_;
  Index first_spare_ = 0;
  std::vector<Index> first_of_block_;
};

}  // namespace fxfit
