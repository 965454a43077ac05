#include "analysis/partition/run_order.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <utility>

#include "analysis/partition/fold_calls.h"

namespace fxfit {
namespace {

bool is_attribute(const Graph& graph, NodeId node) { return graph.main.nodes[node].kind == NodeKind::kGetAttr; }

// Appends units to an order, with every copy of their nodes.
class OrderWriter {
 public:
  explicit OrderWriter(const Graph& graph) : graph_(graph) {
    size_t positions = graph.main.nodes.size();
    for (const Repeat& repeat : graph.repeats) positions += size_t{repeat.nodes.size()} * (repeat.count - 1);
    for (auto* list : {&order_.copies, &order_.python_end}) list->reserve(positions);
    order_.nodes.reserve(positions);
    order_.read_until.resize(graph.values.size());
    order_.position_of.resize(graph.main.nodes.size());
  }

  [[nodiscard]] bool has_target() const { return !order_.targets.empty(); }

  // A unit that holds whole repeats, or the first copy of one that lies inside a repeat.
  void append(const Unit& unit) {
    if (unit.target) order_.targets.push_back({unit.target, size()});
    for (uint32_t index = unit.nodes.begin; index < unit.nodes.end; ++index) {
      append(NodeId(index));
      const RepeatId id = graph_.main.nodes[NodeId(index)].repeat;
      if (!id || index + 1 != graph_.repeats[id].nodes.end || unit.nodes.begin >= graph_.repeats[id].nodes.begin) {
        continue;
      }
      const uint32_t begin = size() - graph_.repeats[id].nodes.size();
      repeat_from(begin);
      uncut_.emplace_back(id, begin);
    }
    order_.python_end.resize(size(), size());
  }

  [[nodiscard]] uint32_t size() const { return static_cast<uint32_t>(order_.nodes.size()); }

  // Adds the later copies of all that has been appended from this position on.
  void repeat_from(uint32_t begin) {
    const uint32_t period = size() - begin;
    const Repeat& repeat = graph_.repeats[graph_.main.nodes[order_.nodes[begin]].repeat];
    for (uint32_t position = begin; position < begin + period; ++position) {
      order_.position_of[order_.nodes[position]].period = period;
      const Spacing reads{position + 1, period};
      for_each_value(graph_.main.arguments_of(graph_.main.nodes[order_.nodes[position]]), [&](ValueId value) {
        order_.read_until[value] = graph_.values[value].repeat ? reads : Spacing{reads.at(repeat.count - 1)};
      });
    }
    const uint32_t end = begin + period * repeat.count;
    const auto extend = [&](auto& list, auto next) {
      list.resize(end);
      for (uint32_t position = begin + period; position < end; ++position)
        list[position] = next(list[position - period]);
    };
    if (order_.python_end.size() == size()) extend(order_.python_end, [&](uint32_t before) { return before + period; });
    extend(order_.nodes, std::identity());
    extend(order_.copies, [](uint32_t before) { return before + 1; });
    std::vector<TargetCall>& targets = order_.targets;
    auto next =
        static_cast<size_t>(std::ranges::lower_bound(targets, begin, {}, &TargetCall::position) - targets.begin());
    for (; next < targets.size() && targets[next].position + period < end; ++next) {
      targets.push_back(
          {ModuleId(targets[next].module.index + repeat.modules.size()), targets[next].position + period});
    }
  }

  RunOrder take() && {
    for (const auto& [id, begin] : uncut_) {
      const Repeat& repeat = graph_.repeats[id];
      const uint32_t period = repeat.nodes.size();
      // Two are kept at the start, since the second meets what the first still holds. An even number are left out,
      // since such blocks take turns in an allocator.
      const uint32_t middle = repeat.count > 3 ? (repeat.count - 3) / 2 * 2 : 0;
      if (middle == 0 || is_read_outside(repeat)) continue;
      order_.steady.emplace_back(begin + 2 * period, begin + (2 + middle) * period);
    }
    return std::move(order_);
  }

 private:
  void append(NodeId id) {
    if (!is_attribute(graph_, id)) {
      order_.nodes.push_back(id);
      order_.copies.push_back(0);
    }
    order_.position_of[id] = {std::max<uint32_t>(size(), 1) - 1};
    for_each_value(graph_.main.arguments_of(graph_.main.nodes[id]),
                   [&](ValueId value) { order_.read_until[value] = {size()}; });
  }

  [[nodiscard]] bool is_read_outside(const Repeat& repeat) const {
    for (uint32_t index = repeat.nodes.begin; index < repeat.nodes.end; ++index) {
      for (const ValueId result : graph_.main.results_of(graph_.main.nodes[NodeId(index)])) {
        if (order_.read_until[result].first > 0 && order_.read_until[result].period == 0) return true;
      }
    }
    return false;
  }

  const Graph& graph_;
  RunOrder order_;
  std::vector<std::pair<RepeatId, uint32_t>> uncut_;  // Each repeat that one unit holds, and its first position.
};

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
  OrderWriter order(graph);
  order.append(Unit{{0, graph.main.nodes.size()}});
  return std::move(order).take();
}

RunOrder pipeline_order(const Graph& graph, const ModuleSet& targets, bool wraps_mask) {
  if (std::find(targets.begin(), targets.end(), true) == targets.end()) return program_order(graph);
  const std::vector<Unit> units = fold_calls(graph, targets);
  Dependencies dependencies = find_dependencies(graph, units);

  // Units of one repeat that become ready together form a loop: all of them for one copy, and then for the next.
  struct Ready {
    uint32_t unit;
    uint32_t since;  // Which turn of the walk made it so.
  };
  std::deque<Ready> queue;
  for (uint32_t unit = 0; unit < units.size(); ++unit) {
    if (dependencies.unplaced_inputs[unit] == 0) queue.push_back({unit, 0});
  }
  const auto repeat_of = [&](uint32_t unit) { return graph.main.nodes[NodeId(units[unit].nodes.begin)].repeat; };
  OrderWriter order(graph);
  const auto first_target = std::ranges::find_if(units, [](const Unit& unit) { return bool(unit.target); });
  const auto prelude_end = wraps_mask ? static_cast<uint32_t>(first_target - units.begin()) : 0;
  const auto take_next = [&](uint32_t turn) {
    const uint32_t taken = queue.front().unit;
    queue.pop_front();
    order.append(units[taken]);
    for (uint32_t edge = dependencies.first_edge[taken]; edge != Dependencies::kEnd;
         edge = dependencies.edges[edge].next) {
      const uint32_t user = dependencies.edges[edge].user;
      if (--dependencies.unplaced_inputs[user] != 0) continue;
      const bool is_urgent = user < prelude_end && order.has_target() && !repeat_of(user);
      is_urgent ? queue.push_front({user, turn}) : queue.push_back({user, turn});
    }
  };
  for (uint32_t turn = 1; !queue.empty(); ++turn) {
    const uint32_t begin = order.size();
    const uint32_t since = queue.front().since;
    const RepeatId repeat = repeat_of(queue.front().unit);
    take_next(turn);
    if (!repeat) continue;
    while (!queue.empty() && queue.front().since == since && repeat_of(queue.front().unit) == repeat) take_next(turn);
    order.repeat_from(begin);
  }
  return std::move(order).take();
}

}  // namespace fxfit
