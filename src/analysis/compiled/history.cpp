#include "analysis/compiled/history.h"

#include <algorithm>
#include <span>

namespace fxfit {

void History::allocate(BlockId id, const Block& block) {
  if (block.place == Place::kDevice) device_.add(block.total());
  if (id.index >= moment_of_block_.size()) moment_of_block_.resize(id.index + size_t{1});
  moment_of_block_[id.index] = lives_.size();
  lives_.push_back({block, step_, device_.total().at_least()});
}

void History::free(BlockId id, const Block& block) {
  if (block.place == Place::kDevice) device_.remove(block.total());
  lives_[moment_of_block_[id.index]].end = lives_.size();
}

size_t History::worst_moment(size_t first, size_t end) const {
  const std::span<const Life> range = std::span(lives_).subspan(first, end - first);
  return first + static_cast<size_t>(std::ranges::max_element(range, {}, &Life::device_bytes) - range.begin());
}

std::vector<const Block*> History::held_at(size_t moment) const {
  std::vector<const Block*> blocks;
  for (const Life& life : std::span(lives_).first(moment + 1)) {
    if (life.end > moment) blocks.push_back(&life.block);
  }
  return blocks;
}

}  // namespace fxfit
