#include "analysis/memory/liveness.h"

#include <algorithm>

#include "analysis/modules/weight_reads.h"

namespace fxfit {
namespace {

// The first step of a storage that a nested body is only lent.
constexpr uint32_t kLent = UINT32_MAX;

}  // namespace

LivenessTracer::LivenessTracer(const Graph& graph, const Storages& storages)
    : graph_(graph), storages_(storages), range_of_(storages.all.size()), slot_of_(graph.weights.size()) {}

const Liveness& LivenessTracer::trace(const Body& body, std::span<const NodeId> nodes,
                                      absl::FunctionRef<bool(ValueId)> needed_later) {
  result_.ranges.clear();
  result_.ranges.reserve(nodes.size());
  result_.weights.clear();
  tuples_read_until_.clear();
  const auto end = static_cast<uint32_t>(nodes.size() - 1);
  const uint32_t input_start = &body == &graph_.main ? 0 : kLent;
  for (uint32_t step = 0; step < nodes.size(); ++step) {
    const Node& node = body.nodes[nodes[step]];
    if (node.kind == NodeKind::kOpaqueModule) {
      for_each_weight_read(graph_, body, node, [&](WeightId weight) { add_weight(graph_.owner_of(weight)); });
    }
    for_each_value(body.arguments_of(node), [&](ValueId value) {
      const uint32_t until = node.kind == NodeKind::kOutput ? end : step;
      if (graph_.values[value].kind == ValueKind::kTuple && !note_tuple_read(value, until)) return;
      storages_.for_each_held_by(
          graph_, body, value, [&](StorageId storage) { hold(storage, input_start, is_held(storage) ? until : end); });
    });
    const bool is_input = node.kind == NodeKind::kPlaceholder;
    for (ValueId value : body.results_of(node)) {
      storages_.for_each_held_by(graph_, body, value, [&](StorageId storage) {
        hold(storage, is_input ? input_start : step, is_input || needed_later(value) ? end : step);
      });
    }
  }
  for (const auto& tuple : tuples_read_until_) {
    storages_.for_each_held_by(graph_, body, tuple.first, [&](StorageId storage) { hold(storage, 0, tuple.second); });
  }
  std::erase_if(result_.ranges, [](const LiveRange& range) { return range.first == kLent; });
  return result_;
}

// True for its first read. Each element of a long tuple has a getitem, so later reads must not visit them all.
bool LivenessTracer::note_tuple_read(ValueId tuple, uint32_t until) {
  const auto [entry, is_first] = tuples_read_until_.try_emplace(tuple, until);
  entry->second = std::max(entry->second, until);
  return is_first;
}

bool LivenessTracer::is_held(StorageId storage) const {
  return range_of_[storage] < result_.ranges.size() && result_.ranges[range_of_[storage]].storage == storage;
}

void LivenessTracer::hold(StorageId storage, uint32_t first_if_new, uint32_t last) {
  if (const WeightId weight = storages_.all[storage].weight) return add_weight(weight);
  if (is_held(storage)) {
    LiveRange& range = result_.ranges[range_of_[storage]];
    range.last = std::max(range.last, last);
    return;
  }
  range_of_[storage] = static_cast<uint32_t>(result_.ranges.size());
  result_.ranges.push_back({storage, first_if_new, last});
}

void LivenessTracer::add_weight(WeightId owner) {
  if (slot_of_[owner] < result_.weights.size() && result_.weights[slot_of_[owner]] == owner) return;
  slot_of_[owner] = static_cast<uint32_t>(result_.weights.size());
  result_.weights.push_back(owner);
}

}  // namespace fxfit
