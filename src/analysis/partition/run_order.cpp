#include "analysis/partition/run_order.h"

#include <algorithm>
#include <deque>

#include "analysis/partition/fold_calls.h"

namespace fxfit {
namespace {

bool is_attribute(const Graph& graph, NodeId node) { return graph.main.nodes[node].kind == NodeKind::kGetAttr; }

void append_nodes(const Graph& graph, Range nodes, RunOrder& order) {
  for (uint32_t index = nodes.begin; index < nodes.end; ++index) {
    const NodeId id(index);
    if (!is_attribute(graph, id)) order.nodes.push_back(id);
    order.position_of[id] = static_cast<uint32_t>(std::max<size_t>(order.nodes.size(), 1) - 1);
    for_each_value(graph.main.arguments_of(graph.main.nodes[id]),
                   [&](ValueId value) { order.read_until[value] = static_cast<uint32_t>(order.nodes.size()); });
  }
  order.python_end.resize(order.nodes.size(), static_cast<uint32_t>(order.nodes.size()));
}

RunOrder empty_order(const Graph& graph) {
  RunOrder order;
  order.nodes.reserve(graph.main.nodes.size());
  order.read_until.resize(graph.values.size());
  order.position_of.resize(graph.main.nodes.size());
  return order;
}

// Each unit's distinct users in graph order, as linked lists in one array.
struct Dependencies {
  static constexpr uint32_t kEnd = UINT32_MAX;
  struct Edge {
    uint32_t user;
    uint32_t next;
  };

  std::vector<uint32_t> first_edge;
  std::vector<Edge> edges;
  std::vector<uint32_t> unplaced_inputs;
};

Dependencies find_dependencies(const Graph& graph, const std::vector<Unit>& units) {
  std::vector<uint32_t> unit_of(graph.main.nodes.size());
  for (uint32_t unit = 0; unit < units.size(); ++unit) {
    std::fill(unit_of.begin() + units[unit].nodes.begin, unit_of.begin() + units[unit].nodes.end, unit);
  }
  Dependencies found{.first_edge = std::vector(units.size(), Dependencies::kEnd),
                     .unplaced_inputs = std::vector<uint32_t>(units.size())};
  found.edges.reserve(units.size());
  // Backwards, so that pushing onto the front of each list leaves it in graph order.
  for (size_t index = graph.main.nodes.size(); index-- > 0;) {
    const uint32_t user = unit_of[index];
    for_each_value(graph.main.arguments_of(graph.main.nodes[NodeId(index)]), [&](ValueId value) {
      const NodeId producer = graph.values[value].producer;
      if (!producer || is_attribute(graph, producer) || unit_of[producer.index] == user) return;
      uint32_t& first = found.first_edge[unit_of[producer.index]];
      if (first != Dependencies::kEnd && found.edges[first].user == user) return;
      found.edges.push_back({user, first});
      first = static_cast<uint32_t>(found.edges.size() - 1);
      ++found.unplaced_inputs[user];
    });
  }
  return found;
}

}  // namespace

RunOrder program_order(const Graph& graph) {
  RunOrder order = empty_order(graph);
  append_nodes(graph, {0, graph.main.nodes.size()}, order);
  return order;
}

RunOrder pipeline_order(const Graph& graph, const ModuleSet& targets, bool wraps_mask) {
  if (std::find(targets.begin(), targets.end(), true) == targets.end()) return program_order(graph);
  const std::vector<Unit> units = fold_calls(graph, targets);
  Dependencies dependencies = find_dependencies(graph, units);

  std::deque<uint32_t> queue;
  for (uint32_t unit = 0; unit < units.size(); ++unit) {
    if (dependencies.unplaced_inputs[unit] == 0) queue.push_back(unit);
  }
  RunOrder order = empty_order(graph);
  const auto first_target = std::ranges::find_if(units, [](const Unit& unit) { return bool(unit.target); });
  const auto prelude_end = wraps_mask ? static_cast<uint32_t>(first_target - units.begin()) : 0;
  while (!queue.empty()) {
    const uint32_t taken = queue.front();
    queue.pop_front();
    const Unit& unit = units[taken];
    if (unit.target) order.targets.push_back({unit.target, static_cast<uint32_t>(order.nodes.size())});
    append_nodes(graph, unit.nodes, order);
    for (uint32_t edge = dependencies.first_edge[taken]; edge != Dependencies::kEnd;
         edge = dependencies.edges[edge].next) {
      const uint32_t user = dependencies.edges[edge].user;
      if (--dependencies.unplaced_inputs[user] != 0) continue;
      user < prelude_end && !order.targets.empty() ? queue.push_front(user) : queue.push_back(user);
    }
  }
  return order;
}

}  // namespace fxfit
