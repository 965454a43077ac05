#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "fxfit/model/graph.h"

// What a graph's repeats stand for. See Repeat.
namespace fxfit {

// One copy of a node, a value or a call. What no repeat holds has only copy 0.
template <class IdType>
struct Copy {
  IdType id;
  uint32_t number = 0;

  friend bool operator==(Copy, Copy) = default;
  template <class State>
  friend State AbslHashValue(State state, Copy copy) {
    return State::combine(std::move(state), copy.id, copy.number);
  }
};

inline uint32_t copies_in(const Graph& graph, RepeatId repeat) { return repeat ? graph.repeats[repeat].count : 1; }

inline ModuleId module_of(const Graph& graph, Copy<CallId> copy) {
  const ModuleCall& call = graph.calls[copy.id];
  if (!call.repeat) return call.module;
  return ModuleId(call.module.index + copy.number * graph.repeats[call.repeat].modules.size());
}

// Empty for no call.
inline std::string_view path_of(const Graph& graph, Copy<CallId> call) {
  return call.id ? graph.path_of(module_of(graph, call)) : "";
}

// A copy has its number in place of the last ".0." in the name that is stored.
std::string name_of(const StringPool& strings, Copy<StringId> name);

// Grows from each node of the main body to the next that the program runs.
inline uint64_t rank_in_program(const Graph& graph, Copy<NodeId> node) {
  const RepeatId repeat = graph.main.nodes[node.id].repeat;
  if (!repeat) return uint64_t{node.id.index} << 32;
  const Range nodes = graph.repeats[repeat].nodes;
  return (uint64_t{nodes.begin} << 32) + uint64_t{node.number} * nodes.size() + (node.id.index - nodes.begin);
}

// Visits what one copy of a node reads. A node outside a repeat reads every copy of a value that is inside.
template <class Visit>
void for_each_read(const Graph& graph, const Body& body, const Node& node, uint32_t number, Visit&& visit) {
  for_each_value(body.arguments_of(node), [&](ValueId value) {
    const RepeatId repeat = graph.values[value].repeat;
    if (!repeat || node.repeat) return visit(Copy<ValueId>{value, repeat ? number : 0});
    for (uint32_t each = 0; each < graph.repeats[repeat].count; ++each) visit(Copy<ValueId>{value, each});
  });
}

// Value::held_until, for one copy. None if no name holds it.
inline Copy<NodeId> held_until(const Graph& graph, Copy<ValueId> copy) {
  const Value& value = graph.values[copy.id];
  const RepeatId repeat = value.held_until ? graph.main.nodes[value.held_until].repeat : RepeatId();
  if (!repeat) return {value.held_until};
  const uint32_t last = graph.repeats[repeat].count - 1;
  if (value.repeat != repeat) return {value.held_until, last};
  if (value.held_until != value.producer) return {value.held_until, copy.number};
  return copy.number < last ? Copy<NodeId>{value.held_until, copy.number + 1} : Copy<NodeId>();
}

}  // namespace fxfit
