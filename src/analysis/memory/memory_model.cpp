#include "analysis/memory/memory_model.h"

#include <algorithm>

#include "analysis/events/peak.h"
#include "analysis/memory/masks.h"
#include "analysis/modules/weight_reads.h"
#include "analysis/storages/nested_calls.h"

namespace fxfit {
namespace {

bool holds_graphs(const Body& body, const Node& node) {
  const std::span<const Argument> arguments = body.arguments_of(node);
  return std::any_of(arguments.begin(), arguments.end(), [](auto& entry) { return entry.kind == ArgumentKind::kBody; });
}

}  // namespace

WeightTotals total_weights(const Graph& graph, const BoundSizes& sizes) {
  WeightTotals totals;
  IdVector<WeightId, bool> is_read(graph.weights.size());
  IdVector<WeightId, bool> is_counted(graph.weights.size());
  for (const Node& node : graph.main.nodes) {
    for_each_weight_read(graph, graph.main, node, [&](WeightId weight) { is_read[weight] = true; });
  }
  for (WeightId id : graph.weights.ids()) {
    const Bytes bytes = sizes.storage_bytes(graph.weights[id].type);
    if (!graph.weights[id].tied_to) totals.resident += bytes;
    if (!is_read[id] && graph.weights[id].copy == 0) {  // A repeat reads all of its weights.
      totals.unread += bytes;
    } else if (!is_counted[graph.owner_of(id)]) {
      is_counted[graph.owner_of(id)] = true;
      totals.read += bytes;
    }
  }
  return totals;
}

MemoryModel::MemoryModel(const Graph& graph, const BoundSizes& sizes,
                         const IdVector<OperatorId, OperatorTraits>& traits, const KernelChoice& kernels,
                         CallSpan disabled)
    : graph_(graph),
      sizes_(sizes),
      traits_(traits),
      kernels_(kernels),
      rules_(traits, kernels),
      storages_(assign_storages(graph, sizes, traits, kernels.form)),
      tracer_(graph, storages_),
      is_unmodelled_(graph.operators.size()) {
  auto& [graph_bytes, python_bytes] = bytes_;
  graph_bytes.reserve(storages_.all.size());
  for (const Storage& storage : storages_.all) graph_bytes.add(storage.bytes);
  for (const Body& body : graph.nested) body_peaks_.add(measure_nested(body));
  needs_ = find_needs(graph.main);
  if (disabled.first) disable(disabled);
  python_bytes = graph_bytes;
  for (NodeId idle : size_masks(graph, sizes, traits, storages_, kernels.form, python_bytes)) needs_.set(idle, {});
}

MemoryModel::BodyPeak MemoryModel::measure_nested(const Body& body) {
  std::vector<NodeId> nodes;
  for (NodeId id : body.nodes.ids()) nodes.push_back(id);
  const NodeNeeds needs = find_needs(body);
  const Script script{tracer_.trace(body, nodes), &needs, &bytes(View::kGraph)};
  PeakSink peak;
  Events events({&peak});
  Frame frame(script.ranges.size());
  NodePlayer(events).play(script, frame);
  return {peak.peak_of_activations(Place::kDevice), peak.peak(Place::kDevice)};
}

NodeNeeds MemoryModel::find_needs(const Body& body) {
  NodeNeeds needs(body.nodes.size());
  for (NodeId id : body.nodes.ids()) {
    const Node& node = body.nodes[id];
    NodeNeed need;
    if (hides_activations(graph_, node)) {
      need.nested = Bytes::unknown();
    } else if (holds_graphs(body, node)) {
      need = nested_need(body, node);
    } else if (node.kind == NodeKind::kOperator) {
      need.workspace = rules_.of({graph_, sizes_, body, node, traits_[node.op]});
    }
    if (!need.workspace.is_modelled) is_unmodelled_[node.op] = true;
    needs.set(id, std::move(need));
  }
  return needs;
}

NodeNeed MemoryModel::nested_need(const Body& body, const Node& node) const {
  Bytes peak;
  Bytes peak_with_workspace;
  for (const Argument& argument : body.arguments_of(node)) {
    if (argument.kind != ArgumentKind::kBody) continue;
    const BodyPeak& inner = body_peaks_[argument.body()];
    peak = larger(peak, inner.activations);
    peak_with_workspace = larger(peak_with_workspace, inner.with_workspace);
  }
  const Bytes results = created_bytes(body, node);
  const OperatorCall call{graph_, sizes_, body, node, traits_[node.op]};
  const auto beyond_results = [&](Bytes inner) {
    switch (call.traits.control_flow) {
      case ControlFlow::kMap: return excess(map_peak(call, storages_, inner, results), results);
      case ControlFlow::kInline:
      case ControlFlow::kBranch: return excess(inner, results);    // The inner peak has the results in it.
      case ControlFlow::kStacking: return larger(inner, results);  // The slices are live beside their stack.
      case ControlFlow::kLoop: return inner + Bytes(1);            // Beside the last results and the condition's flag.
      default: return inner;
    }
  };
  NodeNeed need{.nested = beyond_results(peak)};
  need.workspace.allocate(excess(beyond_results(peak_with_workspace), need.nested) + autocast_cache(call));
  return need;
}

Bytes MemoryModel::created_bytes(const Body& body, const Node& node) const {
  std::vector<StorageId> read;
  for_each_value(body.arguments_of(node), [&](ValueId value) { read.push_back(storages_.of_value[value]); });
  std::sort(read.begin(), read.end());
  std::vector<StorageId> created;
  for (ValueId result : body.results_of(node)) {
    const StorageId storage = storages_.of_value[result];
    if (storage && !std::binary_search(read.begin(), read.end(), storage)) created.push_back(storage);
  }
  std::sort(created.begin(), created.end());
  created.erase(std::unique(created.begin(), created.end()), created.end());
  Bytes bytes;
  for (StorageId storage : created) bytes += storages_.all[storage].bytes;
  return bytes;
}

void MemoryModel::disable(CallSpan nodes) {
  const Body& body = graph_.main;
  IdVector<ValueId, bool> disabled(graph_.values.size());
  for (size_t index = nodes.first.index; index < body.nodes.size(); ++index) {
    const Node& node = body.nodes[NodeId(index)];
    bool is_disabled = index <= nodes.last.index;
    for_each_value(body.arguments_of(node), [&](ValueId value) { is_disabled = is_disabled || disabled[value]; });
    if (!is_disabled) continue;
    needs_.set(NodeId(index), {});
    for (ValueId result : body.results_of(node)) {
      const StorageId storage = storages_.of_value[result];
      if (!storage || graph_.values[storages_.all[storage].creator].producer < nodes.first) continue;
      disabled[result] = true;
      bytes_.front()[storage] = {};
    }
  }
}

bool MemoryModel::views_agree() const {
  return std::ranges::none_of(graph_.values, [](const Value& value) { return bool(value.held_until); }) &&
         std::ranges::equal(bytes(View::kGraph), bytes(View::kPython));
}

std::vector<Bytes> MemoryModel::crossing_bytes(const RunOrder& order) const {
  struct Crossing {
    StorageId storage;
    Range cuts;  // Each is named by the position after it.
  };
  std::vector<Crossing> crosses(storages_.serials);
  auto steady = order.steady.begin();
  for (uint32_t position = 0; position < order.nodes.size(); ++position) {
    if (steady != order.steady.end() && position == steady->begin) position = (steady++)->end;
    const auto [id, copy] = order.at(position);
    const Node& node = graph_.main.nodes[id];
    for (ValueId value : graph_.main.results_of(node)) {
      storages_.for_each_held_by(graph_, graph_.main, value, [&, number = copy](StorageId storage) {
        if (storages_.all[storage].weight) return;
        auto& [known, cuts] = crosses[storages_.all[storage].serial(number)];
        if (!known) cuts = node.kind == NodeKind::kPlaceholder ? Range(0, 1) : Range(position + 1, position + 1);
        known = storage;
        cuts.end = std::max(cuts.end, order.end_of_reads({value, number}));
      });
    }
  }
  std::vector<RunningBytes> changes(order.nodes.size() + 2);
  for (const auto& [storage, cuts] : crosses) {
    if (cuts.empty()) continue;
    changes[cuts.begin].add(bytes(View::kPython)[storage]);
    changes[cuts.end].remove(bytes(View::kPython)[storage]);
  }
  std::vector<Bytes> crossing(order.nodes.size() + 1);
  RunningBytes live;
  for (size_t cut = 0; cut < crossing.size(); ++cut) crossing[cut] = (live += changes[cut]).total();
  return crossing;
}

}  // namespace fxfit
