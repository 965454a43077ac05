#include "fxfit/analysis/aliases.h"

#include <algorithm>
#include <initializer_list>

#include "fxfit/analysis/strides.h"

namespace fxfit {
namespace {

bool is_one_of(std::string_view family, std::initializer_list<std::string_view> families) {
  return std::find(families.begin(), families.end(), family) != families.end();
}

// The first input is shared if `holds(input, result)`.
template <class Condition>
Alias shared_if(const OperatorCall& call, ValueId result, Condition&& holds) {
  const ValueId source = call.input(0);
  const BoundTensor* from = call.tensor(source);
  const BoundTensor* to = call.tensor(result);
  if (from == nullptr || to == nullptr) return {.decided = false};
  return {holds(*from, *to) ? source : ValueId()};
}

Alias conversion(const OperatorCall& call, ValueId result) {
  return shared_if(call, result, [&](const BoundTensor& from, const BoundTensor& to) {
    const auto device = [&](ValueId value) { return call.graph.types[call.graph.values[value].type].device; };
    return !call.is_true("copy") && from.dtype == to.dtype && device(call.input(0)) == device(result) &&
           same_layout(from, to);
  });
}

Alias dropout(const OperatorCall& call) {
  const Argument* probability = call.arguments().find("p");
  const bool never_drops =
      probability != nullptr && probability->payload == 0 && probability->kind != ArgumentKind::kValue;
  const Argument* training = call.arguments().find("train");
  if (training == nullptr) training = call.arguments().find("training");
  const bool evaluates = training != nullptr && training->kind == ArgumentKind::kBool && !training->boolean();
  return {never_drops || evaluates ? call.input(0) : ValueId()};
}

// From a tuple it takes an element. From a tensor it gives a view, unless a tensor or a list is among the indices.
Alias getitem(const OperatorCall& call) {
  const std::span<const Argument> arguments = call.body.arguments_of(call.node);
  const ValueId source = arguments.size() >= 2 ? OperatorCall::value_of(&arguments[0]) : ValueId();
  if (!source) return {};
  const Value& container = call.graph.values[source];
  if (container.kind == ValueKind::kTuple && arguments[1].kind == ArgumentKind::kInteger) {
    const std::span<const ValueId> elements = call.body.results_of(call.body.nodes[container.producer]).subspan(1);
    const int64_t index = arguments[1].integer() + (arguments[1].integer() < 0 ? std::ssize(elements) : 0);
    return {index >= 0 && index < std::ssize(elements) ? elements[static_cast<size_t>(index)] : ValueId()};
  }
  const bool gathers =
      std::any_of(arguments.begin() + 2, arguments.end(), [](auto& part) { return part.kind == ArgumentKind::kList; });
  bool has_tensor_index = false;
  for_each_value(arguments.subspan(1),
                 [&](ValueId index) { has_tensor_index |= call.graph.values[index].kind != ValueKind::kScalar; });
  const bool has_slice =
      std::any_of(arguments.begin(), arguments.end(), [](auto& part) { return part.kind == ArgumentKind::kSlice; });
  const bool basic = !gathers && !has_tensor_index && (has_slice || arguments[1].kind != ArgumentKind::kList);
  return {container.kind == ValueKind::kTensor && basic ? source : ValueId()};
}

Alias by_schema(const OperatorCall& call, size_t index) {
  const std::vector<std::optional<size_t>>& returns = call.traits.info->aliased_parameters;
  if (returns.empty()) return {};
  // A list of tensors is one return.
  const std::optional<size_t> parameter = returns[std::min(index, returns.size() - 1)];
  const Argument* argument = parameter ? call.arguments().at(*parameter) : nullptr;
  if (argument != nullptr && argument->kind == ArgumentKind::kList) {
    return {index < argument->contents().size() ? OperatorCall::value_of(&argument->contents()[index]) : ValueId()};
  }
  return {OperatorCall::value_of(argument)};
}

}  // namespace

Alias find_alias(const OperatorCall& call, size_t index, ValueId result) {
  const std::string_view family = call.traits.family;
  if (is_one_of(family, {"onnx.Reshape", "onnx.Flatten", "onnx.Squeeze", "onnx.Unsqueeze", "onnx.Identity"})) {
    return {call.node.arguments.empty() ? ValueId() : OperatorCall::value_of(call.body.arguments_of(call.node).data())};
  }
  if (family == "getitem") return getitem(call);
  if (!call.traits.info) return {};
  if (is_one_of(family, {"aten.reshape", "aten.reshape_as", "aten.flatten"})) {
    return shared_if(call, result, [](auto& from, auto& to) { return can_view_as(from, to.sizes); });
  }
  if (family == "aten.ravel") return shared_if(call, result, [](auto& from, auto&) { return is_contiguous(from); });
  if (family == "aten.contiguous") return shared_if(call, result, same_layout);
  if (is_one_of(family, {"aten.to", "aten.type_as"})) return conversion(call, result);
  if (is_one_of(family, {"aten.dropout", "aten.feature_dropout", "aten.alpha_dropout", "aten.feature_alpha_dropout"})) {
    return dropout(call);
  }
  return by_schema(call, index);
}

}  // namespace fxfit
