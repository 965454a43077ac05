#include "analysis/events/live_at_peak.h"

#include <algorithm>

namespace fxfit {

void LiveAtPeakSink::allocate(BlockId id, const Block& block) {
  if (block.place != Place::kDevice) return;
  ++now_;
  if (peak_.is_at_worst(Place::kDevice)) restart();
  if (!block.tensor) return;
  while (id.index >= life_of_.size()) life_of_.add(0);
  life_of_[id] = static_cast<uint32_t>(lives_.size());
  lives_.push_back({id, block.tensor, block.total(), now_});
}

void LiveAtPeakSink::free(BlockId id, const Block& block) {
  if (block.place != Place::kDevice || !block.tensor) return;
  Life& life = lives_[life_of_[id]];
  if (life.born <= peak_time_) freed_since_peak_.push_back({life.tensor, life.bytes});
  life_of_[lives_.back().id] = life_of_[id];
  life = lives_.back();
  lives_.pop_back();
}

void LiveAtPeakSink::restart() {
  freed_since_peak_.clear();
  peak_time_ = now_;
}

std::vector<TaggedBytes> LiveAtPeakSink::largest(size_t count) const {
  std::vector<TaggedBytes> kept;
  const auto rank = [](const TaggedBytes& each) { return std::pair(-each.bytes.at_least(), each.tensor); };
  const auto offer = [&](const TaggedBytes& live) {
    kept.insert(std::ranges::upper_bound(kept, rank(live), {}, rank), live);
    if (kept.size() > count) kept.pop_back();
  };
  std::ranges::for_each(freed_since_peak_, offer);
  for (const Life& life : lives_) {
    if (life.born <= peak_time_) offer({life.tensor, life.bytes});
  }
  return kept;
}

}  // namespace fxfit
