#include "analysis/memory/masks.h"

#include <algorithm>

#include "analysis/attention/attention_form.h"

namespace fxfit {
namespace {

// The most telling of what a value is read for.
enum class Use : uint8_t { kNone, kDroppedMask, kOther };

std::vector<NodeId> find_mask_builders(const Graph& graph, const BoundSizes& sizes,
                                       const IdVector<OperatorId, OperatorTraits>& traits) {
  const Body& body = graph.main;
  IdVector<ValueId, Use> uses(graph.values.size());
  std::vector<NodeId> builders;
  for (size_t index = body.nodes.size(); index-- > 0;) {
    const Node& node = body.nodes[NodeId(index)];
    Use use = node.kind == NodeKind::kOperator ? Use::kNone : Use::kOther;
    bool makes_tensors = false;
    for (ValueId result : body.results_of(node)) {
      if (graph.values[result].kind == ValueKind::kScalar) continue;
      makes_tensors = true;
      use = std::max(use, uses[result]);
    }
    if (use == Use::kNone && !makes_tensors) continue;  // A check, or a size.
    if (use == Use::kDroppedMask) builders.emplace_back(index);
    const ValueId mask =
        node.op ? dropped_mask({graph, sizes, body, node, traits[node.op]}, AttentionForm::kUnmasked) : ValueId();
    for_each_value(body.arguments_of(node), [&](ValueId value) {
      uses[value] = std::max(uses[value], value == mask || use == Use::kDroppedMask ? Use::kDroppedMask : Use::kOther);
    });
  }
  return builders;
}

}  // namespace

std::vector<NodeId> size_masks(const Graph& graph, const BoundSizes& sizes,
                               const IdVector<OperatorId, OperatorTraits>& traits, const Storages& storages,
                               AttentionForm form, IdVector<StorageId, Bytes>& bytes) {
  IdVector<OperatorId, bool> attends;
  for (const OperatorTraits& op : traits) attends.add(op.family == "aten.scaled_dot_product_attention");
  for (const Node& node : graph.main.nodes) {
    if (!node.op || !attends[node.op]) continue;
    const OperatorCall call{graph, sizes, graph.main, node, traits[node.op]};
    const BoundTensor* mask = call.tensor(call.input("attn_mask"));
    const BoundTensor* query = call.tensor(call.input("query"));
    if (mask == nullptr || query == nullptr || mask->dtype.name() != "bool") continue;
    const StorageId storage = storages.of_value[call.input("attn_mask")];
    if (!storage) continue;
    const DType dtype = form == AttentionForm::kEager ? query->dtype : mask->dtype;
    bytes[storage] = larger(bytes[storage], dtype.bytes_for(mask->elements));
  }
  if (form != AttentionForm::kUnmasked) return {};

  std::vector<NodeId> builders = find_mask_builders(graph, sizes, traits);
  for (NodeId builder : builders) {
    for (ValueId result : graph.main.results_of(graph.main.nodes[builder])) {
      const StorageId storage = storages.of_value[result];
      if (storage && storages.all[storage].creator == result) bytes[storage] = {};
    }
  }
  return builders;
}

}  // namespace fxfit
