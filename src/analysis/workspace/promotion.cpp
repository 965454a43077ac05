#include <tuple>

#include "analysis/workspace/rules.h"

// The CPU converts an elementwise operator's operands to their common type. Accelerators do that as they read.
namespace fxfit::workspace {
namespace {

template <class Visit>
void for_each_operand(const KernelCall& call, Visit&& visit) {
  const ValueId condition = call.input("condition");
  for_each_value(call.body.arguments_of(call.node), [&](ValueId value) {
    const BoundTensor* operand = call.tensor(value);
    if (operand != nullptr && value != condition) visit(*operand);
  });
}

// Floating types outrank the others, tensors with dimensions those without, and wide types narrow ones.
DType common_type(const KernelCall& call) {
  const auto rank = [](const BoundTensor& operand) {
    return std::tuple(operand.dtype.is_floating(), !operand.sizes.empty(), operand.dtype.bits());
  };
  const BoundTensor* highest = &call.first;
  for_each_operand(call, [&](const BoundTensor& operand) {
    if (rank(operand) > rank(*highest)) highest = &operand;
  });
  const Argument* other = call.arguments().at(1);
  const bool meets_real = other != nullptr && other->kind == ArgumentKind::kReal;
  return meets_real && !highest->dtype.is_floating() ? DType::from_name("float32") : highest->dtype;
}

Bytes converted_operands(const KernelCall& call, DType common) {
  Bytes copies;
  for_each_operand(call, [&](const BoundTensor& operand) { copies += converted_copy(operand, common); });
  return copies;
}

}  // namespace

Bytes arithmetic(const KernelCall& call) {
  const std::string_view family = call.traits.family;
  const bool is_in_place = family.ends_with('_') && !family.ends_with("__");
  const DType common = is_in_place ? common_type(call) : call.output.dtype;
  return converted_operands(call, common) + converted_copy(call.output, common);
}

Bytes comparison(const KernelCall& call) { return converted_operands(call, common_type(call)); }

// It converts one operand at a time.
Bytes concatenation(const KernelCall& call) {
  Bytes largest;
  for_each_operand(call, [&](const BoundTensor& operand) {
    if (operand.dtype != call.output.dtype) largest = larger(largest, operand.dense_bytes());
  });
  return largest;
}

}  // namespace fxfit::workspace
