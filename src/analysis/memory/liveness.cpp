#include "analysis/memory/liveness.h"

#include <algorithm>
#include <utility>

#include "analysis/modules/weight_reads.h"

namespace fxfit {
namespace {

constexpr size_t kUsualInputs = 8;

}  // namespace

LivenessTracer::LivenessTracer(const Graph& graph, const Storages& storages)
    : graph_(graph), storages_(storages), range_of_(storages.serials), slot_of_(graph.weights.size()) {}

Liveness LivenessTracer::trace(const RunOrder& order, Range positions, View view, Extent extent) {
  result_ = {positions.of(order.nodes), positions.of(order.copies), {{0, positions.size()}}};
  auto steady = std::ranges::lower_bound(order.steady, positions.begin, {}, &Range::begin);
  for (; extent == Extent::kBrief && steady != order.steady.end() && steady->end < positions.end; ++steady) {
    result_.played.back().end = steady->begin - positions.begin;
    result_.played.emplace_back(steady->end - positions.begin, positions.size());
  }
  return trace({graph_.main, &order, positions, view});
}

Liveness LivenessTracer::trace(const Body& body, std::span<const NodeId> nodes) {
  result_ = {nodes, {}, {{0, nodes.size()}}};
  return trace(Scope{body});
}

[[gnu::flatten]] Liveness LivenessTracer::trace(const Scope& scope) {
  const Body& body = scope.body;
  result_.ranges.reserve(result_.played.front().size() + kUsualInputs);
  tuple_reads_.clear();
  for (size_t part = 0; part < result_.played.size(); ++part) {
    const Range steps = result_.played[part];
    left_out_ = {steps.end, part + 1 < result_.played.size() ? result_.played[part + 1].begin : steps.end};
    for (uint32_t step = steps.begin; step < steps.end; ++step) {
      const Node& node = body.nodes[result_.nodes[step]];
      const uint32_t copy = result_.copy_at(step);
      if (node.kind == NodeKind::kOpaqueModule) {
        for_each_weight_read(graph_, body, node, [&](WeightId weight) { use_weight(graph_.owner_of(weight)); });
      }
      for_each_read(graph_, body, node, copy,
                    [&](Copy<ValueId> value) { read(scope, value, step, node.kind == NodeKind::kOutput); });
      for (ValueId value : body.results_of(node))
        write(scope, {value, copy}, step, node.kind == NodeKind::kPlaceholder);
    }
  }
  for (auto& [tuple, reads] : tuple_reads_) {
    storages_.for_each_held_by(graph_, body, tuple, [&, &range = reads](StorageId storage) { use({storage}, range); });
  }
  return std::move(result_);
}

void LivenessTracer::read(const Scope& scope, Copy<ValueId> value, uint32_t step, bool is_returned) {
  const LiveRange range{.last = last_step(scope, value, step), .is_input = true, .is_output = is_returned};
  if (graph_.values[value.id].kind == ValueKind::kTuple) {
    const auto [entry, is_first] = tuple_reads_.try_emplace(value.id, range);
    entry->second.last = range.last;
    entry->second.is_output |= is_returned;
    if (!is_first) return;
  }
  storages_.for_each_held_by(graph_, scope.body, value.id, [&](StorageId storage) {
    use({storage, value.number}, range);
  });
}

void LivenessTracer::write(const Scope& scope, Copy<ValueId> value, uint32_t step, bool is_placeholder) {
  const LiveRange range{.first = is_placeholder ? 0 : step,
                        .last = last_step(scope, value, step),
                        .is_input = is_placeholder,
                        .is_output = scope.order != nullptr && scope.order->end_of_reads(value) > scope.positions.end};
  storages_.for_each_held_by(graph_, scope.body, value.id, [&](StorageId storage) {
    use({storage, value.number}, range);
  });
}

// The last step that holds a value which is used at `step`. It is later if a Python name still refers to the value.
uint32_t LivenessTracer::last_step(const Scope& scope, Copy<ValueId> value, uint32_t step) const {
  if (scope.view == View::kGraph) return step;
  const Copy<NodeId> until = held_until(graph_, value);
  if (!until.id) return step;
  const RunOrder& order = *scope.order;
  const auto [begin, end] = scope.positions;
  const uint64_t rank = rank_in_program(graph_, until);
  if (rank <= rank_in_program(graph_, order.at(begin + step))) return step;
  const uint32_t python_last = std::min(order.python_end[begin + step], end) - 1;
  const uint32_t last =
      (rank < rank_in_program(graph_, order.at(python_last)) ? order.position(until) : python_last) - begin;
  return left_out_.contains(last) ? last + left_out_.size() : last;
}

// The first use of a storage says where it comes from, and later ones can only keep it longer.
void LivenessTracer::use(Copy<StorageId> copy, LiveRange use) {
  const Storage& storage = storages_.all[copy.id];
  use.storage = copy.id;
  use.serial = storage.serial(copy.number);
  if (storage.weight) return use_weight(WeightId(use.serial));
  uint32_t& index = range_of_[use.serial];
  if (index < result_.ranges.size() && result_.ranges[index].serial == use.serial) {
    LiveRange& range = result_.ranges[index];
    range.last = std::max(range.last, use.last);
    range.is_output |= use.is_output;
  } else {
    index = static_cast<uint32_t>(result_.ranges.size());
    result_.ranges.push_back(use);
  }
}

void LivenessTracer::use_weight(WeightId owner) {
  if (slot_of_[owner] < result_.weights.size() && result_.weights[slot_of_[owner]] == owner) return;
  slot_of_[owner] = static_cast<uint32_t>(result_.weights.size());
  result_.weights.push_back(owner);
}

}  // namespace fxfit
