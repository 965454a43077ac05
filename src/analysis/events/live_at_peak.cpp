#include "analysis/events/live_at_peak.h"

#include <algorithm>

namespace fxfit {

void LiveAtPeakSink::allocate(BlockId id, const Block& block) {
  if (block.place != Place::kDevice) return;
  ++now_;
  held_.add(block.total());
  const int64_t rise = held_.total().at_least() - peak_;
  if (rise > 0 || (rise == 0 && !block.bytes.known() && peak_time_ + 1 == now_)) restart();
  if (!block.tensor) return;
  if (id.index >= life_of_.size()) life_of_.resize(id.index + size_t{1});
  life_of_[id] = static_cast<uint32_t>(lives_.size());
  lives_.push_back({id, block, now_});
}

void LiveAtPeakSink::free(BlockId id, const Block& block) {
  if (block.place != Place::kDevice) return;
  held_.remove(block.total());
  if (!block.tensor) return;
  Life& life = lives_[life_of_[id]];
  if (life.born <= peak_time_) freed_since_peak_.push_back(block);
  life_of_[lives_.back().id] = life_of_[id];
  life = lives_.back();
  lives_.pop_back();
}

void LiveAtPeakSink::restart() {
  freed_since_peak_.clear();
  peak_ = held_.total().at_least();
  peak_time_ = now_;
}

std::vector<Block> LiveAtPeakSink::largest(size_t count) const {
  std::vector<Block> live = freed_since_peak_;
  for (const Life& life : lives_) {
    if (life.born <= peak_time_) live.push_back(life.block);
  }
  const auto end = live.begin() + static_cast<ptrdiff_t>(std::min(live.size(), count));
  const auto rank = [](const Block& block) { return std::pair(-block.total().at_least(), block.tensor); };
  std::ranges::partial_sort(live, end, {}, rank);
  live.erase(end, live.end());
  return live;
}

}  // namespace fxfit
