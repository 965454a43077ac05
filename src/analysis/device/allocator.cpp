#include "analysis/device/allocator.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

namespace fxfit {
namespace {

// c10/core/AllocatorConfig.h, by the same names.
constexpr int64_t kMinBlockSize = 512;
constexpr int64_t kSmallBuffer = 2 << 20;
constexpr int64_t kMinLargeAlloc = 10 << 20;
constexpr int64_t kRoundLarge = 2 << 20;
// torch_npu's AddPadSize and kAlignRoundLarge. It drops the padding on an Ascend 950 with a recent CANN; we keep it.
constexpr int64_t kNpuPadding = 32;
constexpr int64_t kNpuAlignment = 16 << 10;

// About a second's worth.
constexpr int64_t kMaxWork = 1 << 25;

constexpr int64_t round_up(int64_t size, int64_t unit) { return (size + unit - 1) / unit * unit; }

constexpr uint32_t pool_for(uint32_t stream, bool is_large) { return 2 * stream + (is_large ? 1 : 0); }
constexpr bool is_large_pool(uint32_t pool) { return pool % 2 == 1; }

}  // namespace

// get_allocation_size
int64_t segment_size(int64_t size) {
  if (size <= kSmallSize) return kSmallBuffer;
  return size < kMinLargeAlloc ? kLargeBuffer : round_up(size, kRoundLarge);
}

AddressOrder ascending_addresses() { return std::identity(); }

AddressOrder trial_addresses(uint32_t trial) {
  if (trial == 0) return ascending_addresses();
  if (trial == 1) return std::bit_not<uint32_t>();
  // Each step can be undone, so no two segments get the same rank.
  return [trial](uint32_t nth) {
    constexpr uint32_t kOddMixer = 0x9E3779B1;
    for (int round = 0; round < 2; ++round) {
      nth = (nth + trial) * kOddMixer;
      nth ^= nth >> 15;
    }
    return nth;
  };
}

AddressOrder recorded_addresses(const DeviceRecording& recording) {
  const std::vector<int64_t>& addresses = recording.origin().segment_addresses;
  std::vector<uint32_t> by_address(addresses.size());
  std::iota(by_address.begin(), by_address.end(), 0);
  std::ranges::stable_sort(by_address, {}, [&](uint32_t nth) { return addresses[nth]; });
  const auto ranks = std::make_shared<std::vector<uint32_t>>(addresses.size());
  for (uint32_t rank = 0; rank < by_address.size(); ++rank) (*ranks)[by_address[rank]] = rank;
  return [ranks](uint32_t nth) { return nth < ranks->size() ? (*ranks)[nth] : nth; };
}

CachingAllocator::CachingAllocator(AllocatorKind kind, const DeviceRecording& recording, int64_t capacity,
                                   AddressOrder order)
    : kind_(kind),
      order_(std::move(order)),
      chunks_(1),
      lists_(recording.streams().size() * (kind.expandable ? 4 : 2)),
      first_of_block_(recording.block_count()) {
  for (const uint32_t stream : recording.streams()) {
    for (const int64_t page : {kSmallBuffer, kLargeBuffer}) {
      pools_.push_back({.is_private = (stream & kPrivatePool) != 0, .page = page});
    }
  }
  lower_capacity(std::min(capacity, kEndless));
  const DeviceRecording::Origin& origin = recording.origin();
  if (origin.is_expandable == kind.expandable && origin.is_npu == kind.npu && !recording.steps().empty()) {
    lay_out(recording);
  }
}

// A block that lies in no segment, or over another block, is left for its step to allocate.
void CachingAllocator::lay_out(const DeviceRecording& recording) {
  struct Chain {
    int64_t base = 0;
    Index last = 0;
  };
  std::vector<Chain> chains(pools_.size());
  const std::vector<int64_t>& addresses = recording.origin().block_addresses;
  size_t block = 0;
  for (const RecordedSegment& segment : recording.origin().segments) {
    const uint32_t pool = pool_for(segment.pool, segment.is_large);
    Chain& chain = chains[pool];
    if (!kind_.expandable || chain.last == 0) chain = {.base = segment.address};
    const uint32_t rank = chain.last == 0 ? order_(segments_++) : chunks_[chain.last].segment;
    const auto extend_to = [&](int64_t address, State state) {
      chain.last = extend(chain.last, {.segment = rank, .pool = pool, .state = state}, address - chain.base);
    };
    extend_to(segment.address, State::kUnmapped);
    const int64_t end = segment.address + segment.bytes;
    for (int64_t taken = segment.address; block < addresses.size() && addresses[block] < end; ++block) {
      const DeviceRecording::Step& step = recording.steps()[block];
      if (addresses[block] < taken || addresses[block] + rounded(step.bytes) > end) continue;
      extend_to(addresses[block], State::kFree);
      extend_to(taken = addresses[block] + rounded(step.bytes), State::kUsed);
      first_of_block_[step.block.index] = chain.last;
    }
    extend_to(end, State::kFree);
    peak_reserved_ = reserved_ += segment.bytes;
  }
  for (const auto& [base, last] : chains) {
    if (!kind_.expandable || last == 0) continue;
    const Chunk chunk = chunks_[last];
    extend(last, {.segment = chunk.segment, .pool = chunk.pool, .state = State::kUnmapped},
           chunk.offset + chunk.size + 1);
  }
  for (Index index = 1; index < chunks_.size(); ++index) {
    if (chunks_[index].state != State::kUsed) list(index);
  }
}

// Adds a chunk that reaches from `last` up to the offset `end`, and returns the segment's last chunk.
CachingAllocator::Index CachingAllocator::extend(Index last, Chunk chunk, int64_t end) {
  chunk.offset = last == 0 ? 0 : chunks_[last].offset + chunks_[last].size;
  chunk.size = end - chunk.offset;
  chunk.previous = last;
  if (chunk.size == 0) return last;
  if (last != 0 && chunk.state == State::kFree && !should_split(chunk.pool, chunk.size)) {
    chunks_[last].size += chunk.size;
    return last;
  }
  const Index added = add_chunk(chunk);
  if (last != 0) chunks_[last].next = added;
  return added;
}

std::pair<uint32_t, int64_t> CachingAllocator::place_of(BlockId block) const {
  const Chunk& chunk = chunks_[first_of_block_[block.index]];
  return {chunk.segment, chunk.offset};
}

// ExpandableSegment's constructor asks for addresses for 9/8 of the device, however much of that is free.
int64_t CachingAllocator::address_space(const Pool& pool) const {
  const int64_t device = std::min(kind_.device_bytes, kEndless);
  return round_up(device + device / 8, pool.page);
}

[[gnu::flatten]] size_t CachingAllocator::run(std::span<const DeviceRecording::Step> steps) {
  if (reserved_ > capacity_) {  // A snapshot's segments came from a larger device.
    release_cache();
    peak_reserved_ = reserved_;
    if (reserved_ > capacity_) return 0;
  }
  for (size_t position = 0; position < steps.size(); ++position) {
    const DeviceRecording::Step& step = steps[position];
    if (!step.block) {
      release_cache();
      if (work_ > kMaxWork) return position;
      continue;
    }
    Index& first = first_of_block_[step.block.index];
    if (step.bytes > 0 && first != 0) continue;  // lay_out placed it.
    for (uint32_t made = 0; made < step.count; ++made, ++work_) {
      const Index index = allocate(step.bytes, step.stream);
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

// round_size
int64_t CachingAllocator::rounded(int64_t bytes) const {
  return round_up(bytes + (kind_.npu ? kNpuPadding : 0), kMinBlockSize);
}

// should_split
bool CachingAllocator::should_split(uint32_t pool, int64_t rest) const {
  return rest > (is_large_pool(pool) && !kind_.expandable ? kSmallSize : 0);
}

// malloc
CachingAllocator::Index CachingAllocator::allocate(int64_t bytes, uint32_t stream) {
  const int64_t size = rounded(bytes);
  const uint32_t pool = pool_for(stream, size > kSmallSize);
  Index index = take_best_fit(pool, size);
  if (index == 0) index = take_new(pool, size);
  if (index == 0) {
    release_cache();
    index = take_new(pool, size);
    if (index == 0) return 0;
  }
  if (kind_.npu && kind_.expandable && size >= kRoundLarge) {
    const int64_t gap = round_up(chunks_[index].offset, kNpuAlignment) - chunks_[index].offset;
    if (gap != 0 && gap + size <= chunks_[index].size) list(std::exchange(index, split(index, gap)));
  }
  if (should_split(pool, chunks_[index].size - size)) list(split(index, size));
  chunks_[index].state = State::kUsed;
  return index;
}

// get_free_block
CachingAllocator::Index CachingAllocator::take_best_fit(uint32_t pool, int64_t size) {
  const size_t free = list_of(pool, State::kFree);
  Entry best = lists_.first_from(free, {.size = size});
  if (best.chunk == 0) return 0;
  while (kind_.expandable) {
    const Entry next = lists_.after(free, best);
    if (next.chunk == 0 || !grows_less(pools_[pool], next.chunk, best.chunk)) break;
    best = next;
  }
  lists_.erase(free, best.chunk);
  if (!has_broken_tie_ && best.segment != UINT32_MAX) {
    has_broken_tie_ = lists_.first_from(free, {.size = best.size, .segment = best.segment + 1}).size == best.size;
  }
  return best.chunk;
}

// get_free_block's expandable_size: a free chunk counts as large as it could grow, which spares the one before a tail.
bool CachingAllocator::grows_less(const Pool& pool, Index one, Index other) const {
  const auto reach = [&](const Chunk& chunk) {
    if (is_tail(chunk.next)) return address_space(pool) - chunk.offset;
    return chunk.size + (chunks_[chunk.next].state == State::kUnmapped ? chunks_[chunk.next].size : 0);
  };
  return reach(chunks_[one]) < reach(chunks_[other]);
}

// alloc_block, try_allocate_expandable_block and map_block
CachingAllocator::Index CachingAllocator::take_new(uint32_t pool, int64_t size) {
  if (!kind_.expandable) {
    if (!reserve(segment_size(size))) return 0;
    return add_chunk({.size = segment_size(size), .segment = order_(segments_++), .pool = pool, .state = State::kFree});
  }
  Index index = find_room(pool, size);
  while (chunks_[index].state == State::kUnmapped || chunks_[index].size < size) {
    const bool is_mapped = chunks_[index].state == State::kFree;
    const Index hole = is_mapped ? chunks_[index].next : index;
    const int64_t wanted = round_up(size - (is_mapped ? chunks_[index].size : 0), pools_[pool].page);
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
CachingAllocator::Index CachingAllocator::find_room(uint32_t pool_index, int64_t size) {
  const Pool& pool = pools_[pool_index];
  const size_t holes = list_of(pool_index, State::kUnmapped);
  for (Entry hole = lists_.first_from(holes, {}); hole.chunk != 0; hole = lists_.after(holes, hole)) {
    const Index before = chunks_[hole.chunk].previous;
    const Index start = chunks_[before].state == State::kFree ? before : hole.chunk;
    if (size > address_space(pool) - chunks_[start].offset) continue;
    const int64_t end = chunks_[start].offset + size;
    for (Index index = start; chunks_[index].state != State::kUsed; index = chunks_[index].next, ++work_) {
      if (is_tail(index) || chunks_[index].offset + chunks_[index].size >= end) return start;
    }
  }
  const Index tail = add_chunk({.segment = order_(segments_++), .pool = pool_index, .state = State::kUnmapped});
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
  std::vector<Index> cached;
  for (uint32_t pool = 0; pool < pools_.size(); ++pool, ++work_) {
    if (pools_[pool].is_private) continue;
    const size_t free = list_of(pool, State::kFree);
    for (Entry entry = lists_.first_from(free, {}); entry.chunk != 0; entry = lists_.after(free, entry), ++work_) {
      cached.push_back(entry.chunk);
    }
  }
  for (const Index index : cached) {
    if (kind_.expandable) {
      unmap(index);
    } else if (chunks_[index].previous == 0 && chunks_[index].next == 0) {
      reserved_ -= chunks_[index].size;
      unlist(index);
      discard(index);
    }
  }
}

// unmap_block and release_expandable_segment
void CachingAllocator::unmap(Index index) {
  const Chunk chunk = chunks_[index];
  const int64_t page = pools_[chunk.pool].page;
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

void CachingAllocator::list(Index index) {
  const Chunk& chunk = chunks_[index];
  lists_.insert(list_of(chunk.pool, chunk.state),
                {chunk.state == State::kFree ? chunk.size : 0, chunk.segment, index, chunk.offset});
}

void CachingAllocator::unlist(Index index) { lists_.erase(list_of(chunks_[index].pool, chunks_[index].state), index); }

}  // namespace fxfit
