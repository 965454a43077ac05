#include "analysis/device/allocator.h"

#include <algorithm>
#include <utility>

namespace fxfit {
namespace {

// c10/core/AllocatorConfig.h, by the same names.
constexpr int64_t kMinBlockSize = 512;
constexpr int64_t kSmallSize = 1 << 20;
constexpr int64_t kSmallBuffer = 2 << 20;
constexpr int64_t kLargeBuffer = 20 << 20;
constexpr int64_t kMinLargeAlloc = 10 << 20;
constexpr int64_t kRoundLarge = 2 << 20;
// torch_npu's AddPadSize and kAlignRoundLarge. It drops the padding on an Ascend 950 with a recent CANN; we keep it.
constexpr int64_t kNpuPadding = 32;
constexpr int64_t kNpuAlignment = 16 << 10;

// About a second's worth.
constexpr int64_t kMaxWork = 1 << 25;

constexpr int64_t round_up(int64_t size, int64_t unit) { return (size + unit - 1) / unit * unit; }

// get_allocation_size
int64_t segment_size(int64_t size) {
  if (size <= kSmallSize) return kSmallBuffer;
  return size < kMinLargeAlloc ? kLargeBuffer : round_up(size, kRoundLarge);
}

}  // namespace

CachingAllocator::CachingAllocator(AllocatorKind kind, const DeviceRecording& recording, int64_t capacity)
    : kind_(kind),
      pools_{{{.page = kSmallBuffer}, {.page = kLargeBuffer}}},
      chunks_(1),
      first_of_block_(recording.block_count()) {
  lower_capacity(std::min(capacity, kEndless));
}

// ExpandableSegment's constructor asks for addresses for 9/8 of the device.
void CachingAllocator::lower_capacity(int64_t capacity) {
  capacity_ = capacity;
  for (Pool& pool : pools_) pool.address_space = round_up(capacity + capacity / 8, pool.page);
}

int64_t CachingAllocator::least_alike_capacity() const {
  int64_t least = peak_reserved_;
  for (const Pool& pool : pools_) {
    const int64_t addresses = round_up(pool.address_space_relied_on, pool.page) - pool.page + 1;
    least = std::max(least, addresses - addresses / 9);
  }
  return least;
}

size_t CachingAllocator::run(std::span<const DeviceRecording::Step> steps) {
  for (size_t position = 0; position < steps.size(); ++position) {
    const DeviceRecording::Step& step = steps[position];
    if (!step.block) {
      release_cache();
      continue;
    }
    Index& first = first_of_block_[step.block.index];
    for (uint32_t made = 0; made < step.count; ++made, ++work_) {
      const Index index = allocate(step.bytes);
      if (index == 0 || work_ > kMaxWork) return position;
      chunks_[index].sibling = std::exchange(first, index);
    }
    for (; step.bytes == 0 && first != 0; ++work_) {
      const Index index = std::exchange(first, chunks_[first].sibling);
      chunks_[index].state = State::kFree;
      list(merge_neighbours(index));
      if (work_ > kMaxWork) return position;
    }
  }
  return steps.size();
}

// malloc, round_size and should_split
CachingAllocator::Index CachingAllocator::allocate(int64_t bytes) {
  const int64_t size = round_up(bytes + (kind_.npu ? kNpuPadding : 0), kMinBlockSize);
  const bool is_large = size > kSmallSize;
  Index index = take_best_fit(pool_of(is_large), size);
  if (index == 0) index = take_new(is_large, size);
  if (index == 0) {
    release_cache();
    index = take_new(is_large, size);
    if (index == 0) return 0;
  }
  if (kind_.npu && kind_.expandable && size >= kRoundLarge) {
    const int64_t gap = round_up(chunks_[index].offset, kNpuAlignment) - chunks_[index].offset;
    if (gap != 0 && gap + size <= chunks_[index].size) list(std::exchange(index, split(index, gap)));
  }
  if (chunks_[index].size - size > (is_large && !kind_.expandable ? kSmallSize : 0)) list(split(index, size));
  chunks_[index].state = State::kUsed;
  return index;
}

// get_free_block
CachingAllocator::Index CachingAllocator::take_best_fit(Pool& pool, int64_t size) {
  auto best = pool.free.lower_bound(Entry{.size = size});
  if (best == pool.free.end()) return 0;
  for (auto next = best; kind_.expandable && ++next != pool.free.end() && grows_less(pool, next->chunk, best->chunk);) {
    best = next;
  }
  const Index index = best->chunk;
  pool.free.erase(best);
  return index;
}

// get_free_block's expandable_size: a free chunk counts as large as it could grow, which spares the one before a tail.
bool CachingAllocator::grows_less(Pool& pool, Index one, Index other) {
  const auto reach = [&](const Chunk& chunk) {
    if (is_tail(chunk.next)) return pool.address_space - chunk.offset;
    return chunk.size + (chunks_[chunk.next].state == State::kUnmapped ? chunks_[chunk.next].size : 0);
  };
  const Chunk& a = chunks_[one];
  const Chunk& b = chunks_[other];
  const bool is_less = reach(a) < reach(b);
  if (is_tail(a.next) != is_tail(b.next) && is_tail(b.next) == is_less) {
    const int64_t relied_on = is_less ? b.offset + reach(a) + 1 : a.offset + reach(b);
    pool.address_space_relied_on = std::max(pool.address_space_relied_on, relied_on);
  }
  return is_less;
}

// alloc_block, try_allocate_expandable_block and map_block
CachingAllocator::Index CachingAllocator::take_new(bool is_large, int64_t size) {
  if (!kind_.expandable) {
    const Chunk whole{.size = segment_size(size), .segment = ++segments_, .state = State::kFree, .is_large = is_large};
    return reserve(whole.size) ? add_chunk(whole) : 0;
  }
  Index index = find_room(is_large, size);
  while (chunks_[index].state == State::kUnmapped || chunks_[index].size < size) {
    const bool is_mapped = chunks_[index].state == State::kFree;
    const Index hole = is_mapped ? chunks_[index].next : index;
    const int64_t wanted = round_up(size - (is_mapped ? chunks_[index].size : 0), pool_of(is_large).page);
    const bool is_partly_mapped = is_tail(hole) || wanted < chunks_[hole].size;
    if (!reserve(is_partly_mapped ? wanted : chunks_[hole].size)) return 0;
    unlist(hole);
    if (is_partly_mapped) list(split(hole, wanted));
    chunks_[hole].state = State::kFree;
    index = merge_neighbours(hole);
    list(index);
  }
  unlist(index);
  return index;
}

// find_expandable_block: the lowest address from which `size` bytes are free or unmapped.
CachingAllocator::Index CachingAllocator::find_room(bool is_large, int64_t size) {
  Pool& pool = pool_of(is_large);
  for (const Entry& hole : pool.unmapped) {
    const Index before = chunks_[hole.chunk].previous;
    const Index start = chunks_[before].state == State::kFree ? before : hole.chunk;
    if (size > pool.address_space - chunks_[start].offset) continue;
    const int64_t end = chunks_[start].offset + size;
    for (Index index = start; chunks_[index].state != State::kUsed; index = chunks_[index].next, ++work_) {
      if (!is_tail(index) && chunks_[index].offset + chunks_[index].size < end) continue;
      pool.address_space_relied_on = std::max(pool.address_space_relied_on, end);
      return start;
    }
  }
  const Index tail = add_chunk({.segment = ++segments_, .state = State::kUnmapped, .is_large = is_large});
  list(tail);
  return tail;
}

bool CachingAllocator::reserve(int64_t bytes) {
  if (bytes > capacity_ - reserved_) return false;
  reserved_ += bytes;
  peak_reserved_ = std::max(peak_reserved_, reserved_);
  return true;
}

// release_blocks: only whole segments go back to the device, or whole pages of expandable ones.
void CachingAllocator::release_cache() {
  for (Pool& pool : pools_) {
    work_ += static_cast<int64_t>(pool.free.size());
    if (kind_.expandable) {
      for (const Entry& entry : List(pool.free)) unmap(entry.chunk);
      continue;
    }
    absl::erase_if(pool.free, [&](const Entry& entry) {
      if (chunks_[entry.chunk].previous != 0 || chunks_[entry.chunk].next != 0) return false;
      reserved_ -= entry.size;
      discard(entry.chunk);
      return true;
    });
  }
}

// unmap_block and release_expandable_segment
void CachingAllocator::unmap(Index index) {
  const Chunk chunk = chunks_[index];
  const int64_t page = pool_of(chunk.is_large).page;
  const int64_t begin = round_up(chunk.offset, page);
  const int64_t size = (chunk.offset + chunk.size) / page * page - begin;
  if (size <= 0) return;
  unlist(index);
  if (begin > chunk.offset) list(std::exchange(index, split(index, begin - chunk.offset)));
  if (size < chunks_[index].size) list(split(index, size));
  reserved_ -= size;
  chunks_[index].state = State::kUnmapped;
  index = merge_neighbours(index);
  if (chunks_[index].previous == 0 && chunks_[index].next == 0) {
    discard(index);
  } else {
    list(index);
  }
}

CachingAllocator::Index CachingAllocator::add_chunk(const Chunk& chunk) {
  if (first_spare_ == 0) {
    chunks_.push_back(chunk);
    return static_cast<Index>(chunks_.size() - 1);
  }
  const Index index = std::exchange(first_spare_, chunks_[first_spare_].sibling);
  chunks_[index] = chunk;
  return index;
}

void CachingAllocator::discard(Index index) { chunks_[index].sibling = std::exchange(first_spare_, index); }

// Cuts an unlisted chunk to `size`, and returns the rest.
CachingAllocator::Index CachingAllocator::split(Index index, int64_t size) {
  Chunk rest = chunks_[index];
  rest.offset += size;
  rest.size -= size;
  rest.previous = index;
  const Index added = add_chunk(rest);
  chunks_[rest.next].previous = added;
  chunks_[index].next = added;
  chunks_[index].size = size;
  return added;
}

// try_merge_blocks, on both sides of an unlisted chunk. The result is unlisted too.
CachingAllocator::Index CachingAllocator::merge_neighbours(Index index) {
  const Chunk& chunk = chunks_[index];
  if (chunks_[chunk.next].state == chunk.state) {
    unlist(chunk.next);
    absorb_next(index);
  }
  const Index before = chunk.previous;
  if (chunks_[before].state != chunk.state) return index;
  unlist(before);
  absorb_next(before);
  return before;
}

void CachingAllocator::absorb_next(Index index) {
  Chunk& chunk = chunks_[index];
  const Index absorbed = std::exchange(chunk.next, chunks_[chunk.next].next);
  chunk.size += chunks_[absorbed].size;
  chunks_[chunk.next].previous = index;
  discard(absorbed);
}

CachingAllocator::Entry CachingAllocator::entry_of(Index index) {
  const Chunk& chunk = chunks_[index];
  return {chunk.state == State::kFree ? chunk.size : 0, chunk.segment, index, chunk.offset};
}

CachingAllocator::List& CachingAllocator::list_of(const Chunk& chunk) {
  return chunk.state == State::kFree ? pool_of(chunk.is_large).free : pool_of(chunk.is_large).unmapped;
}

void CachingAllocator::list(Index index) { list_of(chunks_[index]).insert(entry_of(index)); }

void CachingAllocator::unlist(Index index) { list_of(chunks_[index]).erase(entry_of(index)); }

}  // namespace fxfit
