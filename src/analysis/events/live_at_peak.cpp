#include "analysis/events/live_at_peak.h"

#include <algorithm>

namespace fxfit {

void LiveAtPeakSink::allocate(BlockId id, const Block& block) {
  if (block.place != Place::kDevice) return;
  ++now_;
  held_.add(block.total());
  const int64_t rise = held_.total().at_least() - peak_;
  if (rise > 0 || (rise == 0 && !block.bytes.known() && peak_time_ + 1 == now_)) {
    peak_ = held_.total().at_least();
    peak_time_ = now_;
  }
  if (!block.tensor) return;
  if (id.index >= life_of_.size()) life_of_.resize(id.index + size_t{1});
  life_of_[id] = lives_.size();
  lives_.push_back({id, block, now_});
}

void LiveAtPeakSink::free(BlockId id, const Block& block) {
  if (block.place != Place::kDevice) return;
  held_.remove(block.total());
  if (block.tensor) lives_[life_of_[id]].freed = now_;
}

void LiveAtPeakSink::restart() {
  std::erase_if(lives_, [](const Life& life) { return life.freed != kNever; });
  for (size_t index = 0; index < lives_.size(); ++index) life_of_[lives_[index].id] = index;
  peak_ = held_.total().at_least();
  peak_time_ = now_;
}

std::vector<Block> LiveAtPeakSink::largest(size_t count) const {
  std::vector<Block> live;
  for (const Life& life : lives_) {
    if (life.born <= peak_time_ && peak_time_ <= life.freed) live.push_back(life.block);
  }
  const auto end = live.begin() + static_cast<ptrdiff_t>(std::min(live.size(), count));
  const auto rank = [](const Block& block) { return std::pair(-block.total().at_least(), block.tensor); };
  std::ranges::partial_sort(live, end, {}, rank);
  live.erase(end, live.end());
  return live;
}

}  // namespace fxfit
