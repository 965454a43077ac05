#include "analysis/storages/vmap_levels.h"

namespace fxfit {

std::optional<int64_t> VmapLevels::enter(const OperatorCall& call) {
  const bool adds = call.traits.family == "vmap._add_batch_dim";  // (tensor, dimension, level)
  if (adds) levels_.resize(call.graph.values.size());
  if (levels_.empty()) return 1;

  std::bitset<kLevels> levels;
  for_each_value(call.body.arguments_of(call.node), [&](ValueId value) { levels |= levels_[value]; });
  if (adds || call.traits.family == "vmap._remove_batch_dim") {  // (tensor, level, batch size, dimension)
    const auto level = static_cast<size_t>(call.integer(call.arguments().at(adds ? 2 : 1)).value_or(0)) % kLevels;
    levels[level] = adds;
    const BoundTensor* batch = call.tensor(call.input(0));
    const BoundTensor* sample = call.tensor(call.result());
    if (adds) batch_sizes_[level].reset();
    if (adds && batch && sample) batch_sizes_[level] = batch->elements / std::max<int64_t>(sample->elements, 1);
  }
  for (ValueId result : call.body.results_of(call.node)) {
    if (call.graph.values[result].kind != ValueKind::kScalar) levels_[result] = levels;
  }

  int64_t samples = 1;
  for (size_t level = 0; level < kLevels && levels.any(); ++level) {
    const std::optional<int64_t> size = levels[level] ? batch_sizes_[level] : 1;
    if (!size) return std::nullopt;
    samples = checked_mul(samples, *size);
  }
  return samples;
}

}  // namespace fxfit
