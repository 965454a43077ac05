#include "analysis/memory/memory_model.h"

#include <algorithm>

#include "analysis/modules/weight_reads.h"
#include "analysis/storages/nested_calls.h"
#include "analysis/workspace/workspace.h"

namespace fxfit {
namespace {

bool holds_graphs(const Body& body, const Node& node) {
  const std::span<const Argument> arguments = body.arguments_of(node);
  return std::any_of(arguments.begin(), arguments.end(), [](auto& entry) { return entry.kind == ArgumentKind::kBody; });
}

}  // namespace

MemoryModel::MemoryModel(const Graph& graph, const BoundSizes& sizes, AttentionKernel attention, NodeId disabled_node)
    : graph_(graph),
      sizes_(sizes),
      traits_(operator_traits(graph)),
      storages_(assign_storages(graph, sizes, traits_)),
      tracer_(graph, storages_) {
  std::vector<NodeId> nodes;
  for (const Body& body : graph.nested) {
    nodes.clear();
    for (NodeId id : body.nodes.ids()) nodes.push_back(id);
    const NodeNeeds needs = find_needs(body, attention);
    fill_profile(tracer_.trace(body, nodes, [](ValueId) { return false; }), nodes, needs);
    body_peaks_.add({profile_.peak_activations, excess(profile_.peak_with_workspace, profile_.peak_activations)});
  }
  needs_ = find_needs(graph.main, attention);
  if (disabled_node) disable_from(disabled_node);
  total_weights();
}

const Profile& MemoryModel::profile(const RunOrder& order, Range positions) {
  const std::span<const NodeId> nodes = positions.of(order.nodes);
  const auto needed_later = [&](ValueId value) { return order.read_until[value] > positions.end; };
  fill_profile(tracer_.trace(graph_.main, nodes, needed_later), nodes, needs_);
  return profile_;
}

void MemoryModel::fill_profile(const Liveness& liveness, std::span<const NodeId> nodes, const NodeNeeds& needs) {
  changes_.assign(nodes.size() + 1, {});
  for (const LiveRange& range : liveness.ranges) {
    changes_[range.first].add(storages_.all[range.storage].bytes);
    changes_[range.last + 1].remove(storages_.all[range.storage].bytes);
  }
  profile_ = {.liveness = &liveness, .steps = std::move(profile_.steps)};
  profile_.steps.resize(nodes.size());
  for (WeightId weight : liveness.weights) profile_.weights += sizes_.storage_bytes(graph_.weights[weight].type);

  RunningBytes live;
  for (uint32_t step = 0; step < nodes.size(); ++step) {
    live += changes_[step];
    const StepBytes& own = needs[nodes[step]];
    const StepBytes& bytes = profile_.steps[step] = {live.total() + own.live, own.workspace};
    const Bytes with_workspace = bytes.live + bytes.workspace;
    if (with_workspace.at_least() > profile_.peak_with_workspace.at_least()) profile_.peak_step = step;
    profile_.peak_activations = larger(profile_.peak_activations, bytes.live);
    profile_.peak_with_workspace = larger(profile_.peak_with_workspace, with_workspace);
  }
}

MemoryModel::NodeNeeds MemoryModel::find_needs(const Body& body, AttentionKernel attention) const {
  NodeNeeds needs(body.nodes.size());
  for (NodeId id : body.nodes.ids()) {
    const Node& node = body.nodes[id];
    if (hides_activations(graph_, node)) {
      needs[id].live = Bytes::unknown();
    } else if (holds_graphs(body, node)) {
      needs[id] = nested_needs(body, node);
    } else if (node.kind == NodeKind::kOperator) {
      needs[id].workspace = workspace_bytes({graph_, sizes_, body, node, traits_[node.op]}, attention);
    }
  }
  return needs;
}

StepBytes MemoryModel::nested_needs(const Body& body, const Node& node) const {
  Bytes peak;
  Bytes peak_with_workspace;
  for (const Argument& argument : body.arguments_of(node)) {
    if (argument.kind != ArgumentKind::kBody) continue;
    const StepBytes& inner = body_peaks_[argument.body()];
    peak = larger(peak, inner.live);
    peak_with_workspace = larger(peak_with_workspace, inner.live + inner.workspace);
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
  const Bytes live = beyond_results(peak);
  return {live, excess(beyond_results(peak_with_workspace), live) + autocast_cache(call)};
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

void MemoryModel::disable_from(NodeId first) {
  const Body& body = graph_.main;
  IdVector<ValueId, bool> disabled(graph_.values.size());
  for (size_t index = first.index; index < body.nodes.size(); ++index) {
    const Node& node = body.nodes[NodeId(index)];
    bool is_disabled = index == first.index;
    for_each_value(body.arguments_of(node), [&](ValueId value) { is_disabled = is_disabled || disabled[value]; });
    if (!is_disabled) continue;
    needs_[NodeId(index)] = {};
    for (ValueId result : body.results_of(node)) {
      const StorageId storage = storages_.of_value[result];
      disabled[result] = bool(storage);
      if (storage && storages_.all[storage].creator == result) storages_.all[storage].bytes = {};
    }
  }
}

void MemoryModel::total_weights() {
  IdVector<WeightId, bool> is_read(graph_.weights.size());
  IdVector<WeightId, bool> is_counted(graph_.weights.size());
  for (const Node& node : graph_.main.nodes) {
    for_each_weight_read(graph_, graph_.main, node, [&](WeightId weight) { is_read[weight] = true; });
  }
  for (WeightId id : graph_.weights.ids()) {
    const Bytes bytes = sizes_.storage_bytes(graph_.weights[id].type);
    if (!graph_.weights[id].tied_to) weights_.resident += bytes;
    if (!is_read[id]) {
      weights_.unread += bytes;
    } else if (!is_counted[graph_.owner_of(id)]) {
      is_counted[graph_.owner_of(id)] = true;
      weights_.read += bytes;
    }
  }
}

std::vector<Bytes> MemoryModel::crossing_bytes(const RunOrder& order) const {
  IdVector<StorageId, Range> crosses(storages_.all.size());  // The cuts, each named by the position after it.
  for (uint32_t position = 0; position < order.nodes.size(); ++position) {
    const Node& node = graph_.main.nodes[order.nodes[position]];
    for (ValueId value : graph_.main.results_of(node)) {
      storages_.for_each_held_by(graph_, graph_.main, value, [&](StorageId storage) {
        Range& cuts = crosses[storage];
        if (cuts.end == 0) cuts = node.kind == NodeKind::kPlaceholder ? Range(0, 1) : Range(position + 1, position + 1);
        cuts.end = std::max(cuts.end, order.read_until[value]);
      });
    }
  }
  std::vector<RunningBytes> changes(order.nodes.size() + 2);
  for (StorageId id : storages_.all.ids()) {
    if (storages_.all[id].weight || crosses[id].empty()) continue;
    changes[crosses[id].begin].add(storages_.all[id].bytes);
    changes[crosses[id].end].remove(storages_.all[id].bytes);
  }
  std::vector<Bytes> crossing(order.nodes.size() + 1);
  RunningBytes live;
  for (size_t cut = 0; cut < crossing.size(); ++cut) crossing[cut] = (live += changes[cut]).total();
  return crossing;
}

}  // namespace fxfit
