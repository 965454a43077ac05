#include "analysis/storages/nested_calls.h"

namespace fxfit {

// Each run's outputs wait until all are stacked.
Bytes map_peak(const OperatorCall& call, const Storages& storages, Bytes body_peak, Bytes results) {
  const BoundTensor* stacked = call.tensor(call.result());
  const Argument* graph = call.arguments().at(0);
  if (stacked == nullptr || stacked->sizes.empty() || graph == nullptr || graph->kind != ArgumentKind::kBody) {
    return Bytes::unknown();
  }
  const Body& body = call.graph.nested[graph->body()];
  Bytes kept;
  for (const Node& node : body.nodes) {
    if (node.kind != NodeKind::kOutput) continue;
    for_each_value(body.arguments_of(node), [&](ValueId output) {
      if (storages.of_value[output]) kept += storages.all[storages.of_value[output]].bytes;
    });
  }
  const int64_t runs = std::max<int64_t>(stacked->sizes.front(), 1);
  return kept * (runs - 1) + larger(body_peak, kept + results);
}

Bytes autocast_cache(const OperatorCall& call) {
  if (call.traits.family != "higher_order.wrap_with_autocast") return {};
  // The arguments start with the device, the dtype, and whether autocast and its cache are on.
  for (size_t index : {2U, 3U}) {
    const Argument* flag = call.arguments().at(index);
    if (flag != nullptr && flag->kind == ArgumentKind::kBool && !flag->boolean()) return {};
  }
  Bytes cache;
  for_each_value(call.body.arguments_of(call.node), [&](ValueId operand) {
    const BoundTensor* weight = call.graph.values[operand].weight ? call.tensor(operand) : nullptr;
    if (weight != nullptr && weight->dtype.name() == "float32") cache += Bytes(weight->elements) * 2;
  });
  return cache;
}

}  // namespace fxfit
