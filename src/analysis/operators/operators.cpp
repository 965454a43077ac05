#include "analysis/operators/operators.h"

namespace fxfit {

std::optional<int64_t> OperatorCall::integer(const Argument* argument) const {
  if (const ValueId value = value_of(argument)) return sizes[graph.values[value].scalar];
  const bool is_integer = argument != nullptr && argument->kind == ArgumentKind::kInteger;
  return is_integer ? std::optional(argument->integer()) : std::nullopt;
}

bool OperatorCall::is_set(std::string_view parameter) const {
  const Argument* argument = arguments().find(parameter);
  return argument != nullptr && (argument->kind > ArgumentKind::kReal || argument->payload != 0);
}

bool hides_activations(const Graph& graph, const Node& node) {
  return node.kind == NodeKind::kOpaqueModule ||
         (graph.omits_nested_graphs && graph.name_of(node.op).starts_with("higher_order."));
}

}  // namespace fxfit
