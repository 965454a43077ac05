#include "analysis/memory/python_holds.h"

#include <absl/container/flat_hash_map.h>

#include <utility>

#include "analysis/modules/targets.h"

namespace fxfit {
namespace {

void hold(Value& value, NodeId until) {
  if (!value.held_until || value.held_until < until) value.held_until = until;
}

// Visits each tensor that a call reads from before its start, with the outermost call of which that is true.
template <class Visit>
void for_each_argument(Graph& graph, const CallSpans& calls, Visit&& visit) {
  for (const Node& node : graph.main.nodes) {
    for_each_value(graph.main.arguments_of(node), [&](ValueId id) {
      Value& value = graph.values[id];
      if (value.weight || value.kind == ValueKind::kScalar || !value.producer) return;
      CallId outermost;
      for (CallId call = node.call; call && value.producer < calls[call].first; call = graph.calls[call].parent) {
        outermost = call;
      }
      if (outermost) visit(value, outermost);
    });
  }
}

}  // namespace

void hold_arguments(Graph& graph, const CallSpans& calls) {
  for_each_argument(graph, calls, [&](Value& value, CallId call) {
    if (calls[call].first != calls[call].last) hold(value, calls[call].last);  // One node holds what it reads.
  });
}

void hold_likely_locals(Graph& graph, const CallSpans& calls) {
  absl::flat_hash_map<std::pair<CallId, TypeId>, ValueId> names;
  for (NodeId id : graph.main.nodes.ids()) {
    const Node& node = graph.main.nodes[id];
    if (!node.call || node.kind == NodeKind::kGetAttr || calls[node.call].last == id) continue;
    for (ValueId result : graph.main.results_of(node)) {
      const TypeId type = graph.values[result].type;
      if (!type) continue;
      if (const ValueId before = std::exchange(names[{node.call, type}], result)) hold(graph.values[before], id);
    }
  }
  for (const auto& [name, value] : names) hold(graph.values[value], calls[name.first].last);

  IdVector<CallId, CallId> first_layer(graph.calls.size());
  for (CallId id : graph.calls.ids()) {
    const auto [module, parent, repeat] = graph.calls[id];
    if (parent && !first_layer[parent] && is_numbered_child(graph.path_of(module))) first_layer[parent] = id;
  }
  for_each_argument(graph, calls, [&](Value& value, CallId call) {
    const CallId stack = graph.calls[call].parent;
    if (stack && first_layer[stack] == call) hold(value, calls[stack].last);
  });
}

}  // namespace fxfit
