#include "analysis/partition/partition.h"

#include <algorithm>

namespace fxfit {
namespace {

constexpr uint32_t kNowhere = UINT32_MAX;

// Names what each subgraph holds, reads and leaves to later ones.
class SubgraphLister {
 public:
  SubgraphLister(const Graph& graph, const RunOrder& order, GraphResult& result)
      : graph_(graph),
        order_(order),
        names_(result.name_lists),
        home_(graph.main.nodes.size(), kNowhere),
        listed_in_(graph.values.size(), kNowhere) {}

  // Subgraphs come in order, so a value's producer already has its home.
  SubgraphResult list(uint32_t index, Subgraph subgraph) {
    SubgraphResult listed;
    listed.targets = collect([&] {
      for (const TargetCall& call : subgraph.targets.of(order_.targets))
        names_.push_back(graph_.modules[call.module].path);
    });
    members_.clear();
    inputs_.clear();
    for (NodeId id : subgraph.positions.of(order_.nodes)) place(id, index);

    const auto is_read_later = [&](ValueId value) { return order_.read_until[value] > subgraph.positions.end; };
    listed.nodes = collect([&] {
      for (NodeId id : members_) names_.push_back(graph_.main.nodes[id].name);
    });
    listed.inputs = collect_values(inputs_, [](ValueId) { return true; });
    listed.consumed = collect_values(inputs_, [&](ValueId value) { return !is_read_later(value); });
    listed.outputs = collect([&] {
      for (NodeId id : members_) collect_values(graph_.main.results_of(graph_.main.nodes[id]), is_read_later);
    });
    return listed;
  }

 private:
  void place(NodeId id, uint32_t subgraph) {
    const Node& node = graph_.main.nodes[id];
    for_each_value(graph_.main.arguments_of(node), [&](ValueId value) {
      const NodeId producer = graph_.values[value].producer;
      if (!producer) return;
      if (home_[producer] == kNowhere) {  // A get_attr node joins the first subgraph that reads it.
        home_[producer] = subgraph;
        members_.push_back(producer);
      }
      if (home_[producer] != subgraph && std::exchange(listed_in_[value], subgraph) != subgraph)
        inputs_.push_back(value);
    });
    home_[id] = subgraph;
    members_.push_back(id);
    if (node.kind == NodeKind::kPlaceholder) inputs_.push_back(graph_.main.results_of(node).front());
  }

  template <class Append>
  Range collect(Append&& append) {
    const size_t start = names_.size();
    append();
    return {start, names_.size()};
  }

  template <class Keep>
  Range collect_values(std::span<const ValueId> values, Keep&& keep) {
    return collect([&] {
      for (ValueId value : values) {
        if (keep(value)) names_.push_back(graph_.values[value].name);
      }
    });
  }

  const Graph& graph_;
  const RunOrder& order_;
  std::vector<StringId>& names_;
  IdVector<NodeId, uint32_t> home_;
  IdVector<ValueId, uint32_t> listed_in_;
  std::vector<NodeId> members_;
  std::vector<ValueId> inputs_;
};

}  // namespace

EvenCuts::EvenCuts(const RunOrder& order, int64_t targets_per_subgraph)
    : order_(order),
      per_subgraph_(std::clamp<size_t>(static_cast<size_t>(targets_per_subgraph), 1, order.targets.size() + 1)),
      in_first_(!order.targets.empty() && order.targets.front().position == 0 ? 1 : 0),
      count_(1 + (order.targets.size() - in_first_ + per_subgraph_ - 1) / per_subgraph_) {}

Subgraph EvenCuts::operator[](size_t index) const {
  if (index == 0) return {{0, positions_of(order_, {in_first_, in_first_}).end}, {0, in_first_}};
  const size_t first = in_first_ + (index - 1) * per_subgraph_;
  const Range targets(first, std::min(first + per_subgraph_, order_.targets.size()));
  return {positions_of(order_, targets), targets};
}

std::vector<Range> EvenCuts::positions() const {
  std::vector<Range> all(count_);
  for (size_t index = 0; index < count_; ++index) all[index] = (*this)[index].positions;
  return all;
}

Range positions_of(const RunOrder& order, Range targets) {
  const auto start_of = [&](size_t target) {
    return target < order.targets.size() ? order.targets[target].position : order.nodes.size();
  };
  return {start_of(targets.begin), start_of(targets.end)};
}

void list_subgraphs(const Graph& graph, const RunOrder& order, const EvenCuts& cuts, GraphResult& result) {
  SubgraphLister lister(graph, order, result);
  result.subgraphs.reserve(cuts.size());
  result.name_lists.reserve(graph.main.nodes.size() + order.targets.size() + 4 * cuts.size());
  for (uint32_t index = 0; index < cuts.size(); ++index) result.subgraphs.push_back(lister.list(index, cuts[index]));
}

}  // namespace fxfit
