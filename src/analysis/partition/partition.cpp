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
        attribute_home_(graph.main.nodes.size(), kNowhere),
        listed_in_(graph.values.size() + (graph.repeats.empty() ? 0 : order.nodes.size()), kNowhere) {}

  // Subgraphs must come in order.
  SubgraphResult list(uint32_t index, Subgraph subgraph) {
    const Range positions = subgraph.positions;
    SubgraphResult listed;
    listed.targets = collect([&] {
      for (const TargetCall& call : subgraph.targets.of(order_.targets))
        names_.push_back({graph_.modules[call.module].path});
    });
    inputs_.clear();
    outputs_.clear();
    listed.nodes = collect([&] {
      for (uint32_t position = positions.begin; position < positions.end; ++position) {
        place(order_.at(position), index, positions);
      }
    });
    listed.inputs = collect_values(inputs_);
    std::erase_if(inputs_, [&](Copy<ValueId> value) { return order_.end_of_reads(value) > positions.end; });
    listed.consumed = collect_values(inputs_);
    listed.outputs = collect_values(outputs_);
    return listed;
  }

 private:
  void place(Copy<NodeId> copy, uint32_t subgraph, Range positions) {
    const Node& node = graph_.main.nodes[copy.id];
    for_each_read(graph_, graph_.main, node, copy.number, [&](Copy<ValueId> read) {
      const Value& value = graph_.values[read.id];
      if (!value.producer) return;
      const uint32_t made_at = order_.position({value.producer, read.number});
      bool is_own = made_at >= positions.begin;
      if (graph_.main.nodes[value.producer].kind == NodeKind::kGetAttr) {  // It joins the first subgraph that reads it.
        uint32_t& home = attribute_home_[value.producer];
        if (home == kNowhere) {
          home = subgraph;
          add_member({value.producer}, positions);
        }
        is_own = home == subgraph;
      }
      if (is_own) return;
      // A node of a repeat has one result, so its position tells that from all other values.
      uint32_t& listed_in = listed_in_[value.repeat ? graph_.values.size() + made_at : read.id.index];
      if (std::exchange(listed_in, subgraph) != subgraph) inputs_.push_back(read);
    });
    add_member(copy, positions);
    if (node.kind == NodeKind::kPlaceholder) inputs_.push_back({graph_.main.results_of(node).front()});
  }

  void add_member(Copy<NodeId> copy, Range positions) {
    const Node& node = graph_.main.nodes[copy.id];
    names_.push_back({node.name, copy.number});
    for (const ValueId result : graph_.main.results_of(node)) {
      if (order_.end_of_reads({result, copy.number}) > positions.end) outputs_.push_back({result, copy.number});
    }
  }

  template <class Append>
  Range collect(Append&& append) {
    const size_t start = names_.size();
    append();
    return {start, names_.size()};
  }

  Range collect_values(std::span<const Copy<ValueId>> values) {
    return collect([&] {
      for (const auto& [value, number] : values) names_.push_back({graph_.values[value].name, number});
    });
  }

  const Graph& graph_;
  const RunOrder& order_;
  std::vector<Copy<StringId>>& names_;
  IdVector<NodeId, uint32_t> attribute_home_;
  std::vector<uint32_t> listed_in_;
  std::vector<Copy<ValueId>> inputs_;
  std::vector<Copy<ValueId>> outputs_;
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
  result.name_lists.reserve(std::max(graph.main.nodes.size(), order.nodes.size()) + order.targets.size() +
                            4 * cuts.size());
  for (uint32_t index = 0; index < cuts.size(); ++index) result.subgraphs.push_back(lister.list(index, cuts[index]));
}

}  // namespace fxfit
