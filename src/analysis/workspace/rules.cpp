#include "analysis/workspace/rules.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>

#include "analysis/sizes/strides.h"
#include "fxfit/core/layout.h"

namespace fxfit {

bool KernelCall::is_on_cpu() const {
  if (!is_on(Backend::kCpu) || kernels.backend_is_given) return is_on(Backend::kCpu);
  const TypeId type = graph.values[body.results_of(node).back()].type;
  return type && graph.types[type].device && graph.strings[graph.types[type].device].starts_with("cpu");
}

std::string_view KernelCall::text(std::string_view parameter) const {
  const Argument* argument = arguments().find(parameter);
  return argument != nullptr && argument->kind == ArgumentKind::kText ? graph.strings[argument->text()] : "";
}

std::span<const Argument> KernelCall::entries(std::string_view parameter) const {
  const Argument* argument = arguments().find(parameter);
  if (argument == nullptr || argument->kind == ArgumentKind::kNone) return {};
  return argument->is_container() ? argument->contents() : std::span(argument, 1);
}

void KernelCall::around_results(std::initializer_list<Bytes> before, std::initializer_list<Bytes> after) const {
  absl::InlinedVector<Temporary, 4> held;
  for (const Bytes bytes : before) held.push_back(allocate(bytes));
  workspace.allocate_results();
  for (const Bytes bytes : after) held.push_back(allocate(bytes));
}

Bytes contiguous_copy(const BoundTensor& tensor) { return is_contiguous(tensor) ? Bytes() : tensor.dense_bytes(); }

Bytes converted_copy(const BoundTensor& tensor, DType dtype) {
  return tensor.dtype == dtype ? Bytes() : dtype.bytes_for(tensor.elements);
}

int64_t broadcast_elements(std::span<const BoundTensor* const> tensors) {
  std::vector<int64_t> reversed;
  for (const BoundTensor* tensor : tensors) {
    reversed.resize(std::max(reversed.size(), tensor->sizes.size()), 1);
    std::transform(tensor->sizes.rbegin(), tensor->sizes.rend(), reversed.begin(), reversed.begin(),
                   [](int64_t a, int64_t b) { return std::max(a, b); });
  }
  return element_count(reversed);
}

int64_t broadcast_operands(const KernelCall& call) {
  std::vector<const BoundTensor*> operands;
  call.for_each_operand([&](const BoundTensor& operand, ValueId) { operands.push_back(&operand); });
  return broadcast_elements(operands);
}

DType accumulator_type(DType dtype) {
  return dtype.is_floating() && dtype.bits() < 32 ? DType::from_name("float32") : dtype;
}

// at::native::softmax: only CUDA's kernel widens as it reads, and only float16.
Bytes softmax_conversion(const KernelCall& call, DType from, DType to, int64_t elements) {
  const bool widens = call.is_on(Backend::kCuda) && from.name() == "float16" && to.name() == "float32";
  return from == to || widens ? Bytes() : to.bytes_for(elements);
}

}  // namespace fxfit
