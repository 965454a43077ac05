#pragma once

#include "fxfit/model/graph.h"

namespace fxfit {

// Visits each weight that a node reads directly, with repeats: its arguments, and all that an opaque module holds.
template <class Visit>
void for_each_weight_read(const Graph& graph, const Body& body, const Node& node, Visit&& visit) {
  for_each_value(body.arguments_of(node), [&](ValueId value) {
    if (graph.values[value].weight) visit(graph.values[value].weight);
  });
  if (node.kind != NodeKind::kOpaqueModule) return;
  for (WeightId weight : graph.modules[graph.calls[node.call].module].weights.of(graph.module_weights)) visit(weight);
}

}  // namespace fxfit
