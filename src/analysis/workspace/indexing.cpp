#include <algorithm>

#include "analysis/workspace/rules.h"
#include "fxfit/core/layout.h"

namespace fxfit::workspace {
namespace {

Bytes indices(int64_t count) { return Bytes(count) * 8; }

// The CPU works on a float32 copy of a narrower result.
Bytes widened_result(const KernelCall& call) {
  return call.is_on_cpu() ? converted_copy(call.output, accumulator_type(call.output.dtype)) : Bytes();
}

// The elements of the indices once they are broadcast against one another.
int64_t broadcast_elements(std::span<const BoundTensor* const> tensors) {
  std::vector<int64_t> reversed;
  for (const BoundTensor* tensor : tensors) {
    reversed.resize(std::max(reversed.size(), tensor->sizes.size()), 1);
    std::transform(tensor->sizes.rbegin(), tensor->sizes.rend(), reversed.begin(), reversed.begin(),
                   [](int64_t a, int64_t b) { return std::max(a, b); });
  }
  return element_count(reversed);
}

}  // namespace

// `make_info`, for index and index_put: a mask becomes the positions of its elements, which may all be set, and
// narrower indices become int64. On CUDA, indices whose strides differ are then made contiguous.
void index(const KernelCall& call) {
  if (call.is_on(Backend::kGeneric)) return;
  std::vector<const BoundTensor*> given;
  for_each_value(call.entries("indices"), [&](ValueId value) {
    if (const BoundTensor* tensor = call.tensor(value)) given.push_back(tensor);
  });
  const auto is_mask = [](const BoundTensor* tensor) { return tensor->dtype.bits() == 8; };
  const BoundTensor* values = call.tensor("values");
  const bool accumulates = call.is_true("accumulate");
  // `canDispatchToMaskedFill`.
  if (values != nullptr && values->elements == 1 && !accumulates && given.size() == 1 && is_mask(given[0])) return;
  if (accumulates && call.is_on(Backend::kCuda)) call.workspace.is_modelled = false;  // It sorts the indices.

  const bool differ = std::ranges::any_of(given, [&](const BoundTensor* tensor) {
    return tensor->sizes != given[0]->sizes || tensor->strides != given[0]->strides;
  });
  const int64_t positions = std::ranges::none_of(given, is_mask) ? broadcast_elements(given) : 0;
  std::vector<Temporary> held;
  for (const BoundTensor* tensor : given) {
    if (is_mask(tensor)) {
      held.push_back(call.allocate(indices(tensor->elements) * std::ssize(tensor->sizes)));
    } else if (tensor->dtype.bits() < 64) {
      held.push_back(call.allocate(indices(std::max(positions, tensor->elements))));
    } else if (differ && call.is_on(Backend::kCuda)) {
      held.push_back(call.allocate(tensor->elements < positions ? indices(positions) : contiguous_copy(*tensor)));
    }
  }
  call.workspace.allocate_results();
}

void index_select(const KernelCall& call) {
  const bool copies = call.is_on(Backend::kCpu) && call.integer(call.arguments().find("dim")) == 1;
  call.around_results({}, {copies ? contiguous_copy(call.first) : Bytes()});
}

// It flattens the indices for index_select.
void embedding(const KernelCall& call) {
  const BoundTensor* ids = call.tensor("indices");
  call.around_results({ids != nullptr ? contiguous_copy(*ids) : Bytes()});
}

// A mean needs a count for each element.
void gather_or_scatter(const KernelCall& call) {
  const Bytes counts = call.text("reduce") == "mean" ? call.output.dense_bytes() : Bytes();
  call.around_results({}, {widened_result(call), call.in_kernel(counts)});
}

// It first wraps the negative indices around.
void take_along(const KernelCall& call) {
  call.around_results({indices(call.output.elements)}, {widened_result(call)});
}

// It counts the mask as int64, and on CUDA finds the positions.
void masked_select(const KernelCall& call) {
  const int64_t columns = call.is_on(Backend::kCpu) ? 1 : std::ssize(call.first.sizes);
  Temporary counted = call.allocate(call.in_kernel(indices(call.first.elements) * columns));
  if (call.is_on(Backend::kCpu)) counted.reset();
  call.workspace.allocate_results();
}

}  // namespace fxfit::workspace
