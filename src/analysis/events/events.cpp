#include "analysis/events/events.h"

namespace fxfit {

Buffer Events::allocate(const Block& block) {
  const BlockId id = first_free_ ? first_free_ : slots_.add({});
  Slot& slot = slots_[id];
  first_free_ = slot.next_free;
  slot = {block, 1};
  for (EventSink* sink : sinks_) sink->allocate(id, slot.block);
  return {this, id};
}

void Events::free(BlockId id) noexcept {
  for (EventSink* sink : sinks_) sink->free(id, slots_[id].block);
  slots_[id].next_free = std::exchange(first_free_, id);
}

}  // namespace fxfit
