#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "fxfit/analysis/purpose.h"
#include "fxfit/core/bytes.h"
#include "fxfit/core/id.h"
#include "fxfit/core/string_pool.h"

// The one interface for every memory question. Sources allocate, free and mark; sinks add up.
namespace fxfit {

struct Recording;

// Small and dense. It is used again once its block is freed.
using BlockId = Id<struct BlockTag>;
// A source's own number for a tensor, by which it can describe the tensor later.
using TensorTag = Id<struct TensorTagTag>;

// One allocation, or several equal ones that come and go together, such as one for each of many batches.
struct Block {
  Bytes bytes;  // Of each.
  Purpose purpose = Purpose::kActivations;
  Place place = Place::kDevice;
  TensorTag tensor = {};
  int64_t count = 1;
  uint32_t stream = 0;  // The allocator keeps each stream's blocks in a pool of their own.

  [[nodiscard]] Bytes total() const { return bytes * count; }
};

// Says what the events after it belong to.
struct Mark {
  Phase phase = Phase::kRunning;
  uint32_t step = 0;     // The source's own position: a node, or a line.
  StringId module = {};  // The path of the module that is being worked on, if there is one.
  uint32_t copy = 0;     // Of that node.
};

// Listens to events, and knows nothing of where they come from.
class EventSink {
 public:
  virtual ~EventSink() = default;

  virtual void allocate(BlockId id, const Block& block) = 0;
  virtual void free(BlockId id, const Block& block) = 0;
  virtual void mark(const Mark& /*mark*/) {}
  // torch.cuda.empty_cache(): the allocator gives back what it holds unused.
  virtual void empty_cache() {}
  // The blocks so far lie where this recording, which starts late, found them.
  virtual void start_from(const Recording& /*recording*/) {}
};

class Events;

// A counted reference to a block, as a Python name is to a tensor: the last one to go frees it.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer& other);
  Buffer(Buffer&& other) noexcept : events_(std::exchange(other.events_, nullptr)), id_(other.id_) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(events_, other.events_);
    std::swap(id_, other.id_);
    other.reset();
    return *this;
  }
  ~Buffer() { reset(); }

  void reset() noexcept;
  explicit operator bool() const { return events_ != nullptr; }
  [[nodiscard]] const Block& block() const;

 private:
  friend class Events;
  Buffer(Events* events, BlockId id) : events_(events), id_(id) {}

  Events* events_ = nullptr;
  BlockId id_;
};

// What a source writes to. It numbers the blocks and passes each event on. It must outlive its buffers, and its sinks
// must outlive it.
class Events {
 public:
  explicit Events(std::vector<EventSink*> sinks) : sinks_(std::move(sinks)) {}
  Events(const Events&) = delete;
  Events& operator=(const Events&) = delete;
  ~Events() = default;

  // A result that is dropped at once is a temporary.
  Buffer allocate(const Block& block);
  void mark(const Mark& mark) {
    for (EventSink* sink : sinks_) sink->mark(mark);
  }
  // The sinks hear no more, which spares them the frees at the end of a run.
  void stop() { sinks_.clear(); }
  void empty_cache() {
    for (EventSink* sink : sinks_) sink->empty_cache();
  }
  void start_from(const Recording& recording) {
    for (EventSink* sink : sinks_) sink->start_from(recording);
  }

 private:
  friend class Buffer;
  struct Slot {
    Block block;
    uint32_t references = 0;
    BlockId next_free;
  };

  void free(BlockId id) noexcept;

  std::vector<EventSink*> sinks_;
  IdVector<BlockId, Slot> slots_;
  BlockId first_free_;
};

inline Buffer Events::allocate(const Block& block) {
  const BlockId id = first_free_ ? first_free_ : slots_.add({});
  Slot& slot = slots_[id];
  first_free_ = slot.next_free;
  slot = {block, 1};
  for (EventSink* sink : sinks_) sink->allocate(id, slot.block);
  return {this, id};
}

inline void Events::free(BlockId id) noexcept {
  for (EventSink* sink : sinks_) sink->free(id, slots_[id].block);
  slots_[id].next_free = std::exchange(first_free_, id);
}

inline Buffer::Buffer(const Buffer& other) : events_(other.events_), id_(other.id_) {
  if (events_ != nullptr) ++events_->slots_[id_].references;
}

inline void Buffer::reset() noexcept {
  if (events_ != nullptr && --events_->slots_[id_].references == 0) events_->free(id_);
  events_ = nullptr;
}

inline const Block& Buffer::block() const { return events_->slots_[id_].block; }

}  // namespace fxfit
