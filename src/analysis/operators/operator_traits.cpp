#include <algorithm>
#include <array>

#include "analysis/operators/aliases.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

// A higher-order operator, and how it runs its graphs.
struct Flow {
  std::string_view op;
  ControlFlow kind;
};

constexpr auto kFlows = std::to_array<Flow>({
    {"higher_order.wrap_with_set_grad_enabled", ControlFlow::kInline},
    {"higher_order.wrap_with_autocast", ControlFlow::kInline},
    {"higher_order.wrap", ControlFlow::kInline},
    {"higher_order.invoke_subgraph", ControlFlow::kInline},
    {"higher_order.hints_wrapper", ControlFlow::kInline},
    {"higher_order.tag_activation_checkpoint", ControlFlow::kInline},
    {"higher_order.cond", ControlFlow::kBranch},
    {"onnx.If", ControlFlow::kBranch},
    {"higher_order.while_loop", ControlFlow::kLoop},
    {"onnx.Loop", ControlFlow::kStacking},
    {"higher_order.map_impl", ControlFlow::kMap},
    {"higher_order.scan", ControlFlow::kStacking},
    {"onnx.Scan", ControlFlow::kStacking},
});

// Plain FX names a method or function by its own name: "view", "torch.flatten", "torch.nn.functional.dropout".
bool may_be_aten(std::string_view name) {
  const std::string_view owner = parent_path(name);
  return owner.empty() || owner == "torch" || owner == "operator" || owner == "_operator" ||
         owner == "torch.nn.functional" || owner == "torch.functional" || owner == "torch.Tensor" ||
         owner == "torch._C._nn";
}

OperatorTraits traits_of(const Graph& graph, const Operator& op) {
  const std::string_view name = graph.strings[op.name];
  OperatorTraits traits{.family = std::string(name)};
  for (const Flow& flow : kFlows) {
    if (flow.op == name) traits.control_flow = flow.kind;
  }
  if (op.has_schema) {
    traits.info = find_operator(name);
    if (std::count(name.begin(), name.end(), '.') == 2) traits.family = parent_path(name);
  } else if (parent_path(name).ends_with("_functorch.predispatch")) {
    traits.family = "vmap." + std::string(last_component(name));
  } else if (may_be_aten(name) && last_component(name) == "getitem") {
    traits.family = "getitem";
  } else if (may_be_aten(name)) {
    traits.family = "aten." + std::string(last_component(name));
    traits.info = find_operator(traits.family);
  }
  traits.alias_rule = find_alias_rule(traits.family);
  traits.storage_rule = find_storage_rule(traits.family);
  return traits;
}

}  // namespace

IdVector<OperatorId, OperatorTraits> operator_traits(const Graph& graph) {
  IdVector<OperatorId, OperatorTraits> traits;
  traits.reserve(graph.operators.size());
  for (const Operator& op : graph.operators) traits.add(traits_of(graph, op));
  return traits;
}

}  // namespace fxfit
