#include <tuple>

#include "analysis/workspace/rules.h"

// TensorIterator converts an elementwise operator's operands to their common type on the CPU. CUDA does that as it
// reads.
namespace fxfit::workspace {
namespace {

// A mask selects, and is not converted.
template <class Visit>
void for_each_number(const KernelCall& call, Visit&& visit) {
  call.for_each_operand([&](const BoundTensor& operand, ValueId value) {
    const bool is_mask =
        operand.dtype.name() == "bool" && (value == call.input("condition") || value == call.input("mask"));
    if (!is_mask) visit(operand);
  });
}

// Floating types outrank the others, tensors with dimensions those without, and wide types narrow ones.
DType promoted_type(const KernelCall& call) {
  const auto rank = [](const BoundTensor& operand) {
    return std::tuple(operand.dtype.is_floating(), !operand.sizes.empty(), operand.dtype.bits());
  };
  const BoundTensor* highest = &call.first;
  for_each_number(call, [&](const BoundTensor& operand) {
    if (rank(operand) > rank(*highest)) highest = &operand;
  });
  if (highest->dtype.is_floating()) return highest->dtype;
  const Argument* other = call.arguments().at(1);
  return other != nullptr && other->kind == ArgumentKind::kReal ? DType::from_name("float32") : highest->dtype;
}

bool is_in_place(std::string_view family) { return family.ends_with('_') && !family.ends_with("__"); }

}  // namespace

DType common_type(const KernelCall& call) {
  const bool compares = call.output.dtype.name() == "bool";
  return compares || is_in_place(call.traits.family) ? promoted_type(call) : call.output.dtype;
}

// Ascend's kernels are taken to convert likewise, and to copy an operand that is not contiguous.
void elementwise(const KernelCall& call) {
  if (call.is_on(Backend::kGeneric) || (call.is_on(Backend::kCuda) && call.traits.family != "aten.where")) return;
  const DType common = common_type(call);
  const bool copies = call.is_on(Backend::kNpu) && call.traits.family != "aten.clone";
  std::vector<Temporary> held;
  for_each_number(call, [&](const BoundTensor& operand) {
    for (const Bytes bytes : {copies ? contiguous_copy(operand) : Bytes(), converted_copy(operand, common)}) {
      if (bytes != Bytes()) held.push_back(call.allocate(bytes));
    }
  });
  call.around_results({}, {is_in_place(call.traits.family) ? converted_copy(call.output, common) : Bytes()});
}

// The CPU converts one operand at a time.
void concatenation(const KernelCall& call) {
  if (!call.is_on(Backend::kCpu)) return;
  Bytes largest;
  for_each_number(call, [&](const BoundTensor& operand) {
    if (operand.dtype != call.output.dtype) largest = larger(largest, operand.dense_bytes());
  });
  call.around_results({}, {largest});
}

}  // namespace fxfit::workspace
