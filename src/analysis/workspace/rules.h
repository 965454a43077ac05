#pragma once

#include <span>

#include "analysis/operators/operators.h"
#include "fxfit/analysis/settings.h"

// The rules for workspace, by kind of operator. Each follows the allocations that PyTorch makes.
namespace fxfit {

// A call whose tensors all have known sizes.
struct KernelCall : OperatorCall {
  const BoundTensor& first;   // Among the arguments.
  const BoundTensor& output;  // The first among the results.
  Bytes results;
  AttentionKernel attention;

  using OperatorCall::tensor;
  [[nodiscard]] const BoundTensor* tensor(std::string_view parameter) const { return tensor(input(parameter)); }
  // Whether it was traced there. Any other device, meta included, is taken for an accelerator.
  [[nodiscard]] bool is_on_cpu() const;
  // Empty if the argument is no string.
  [[nodiscard]] std::string_view text(std::string_view parameter) const;
  // A list's entries, or the argument itself if it is no list.
  [[nodiscard]] std::span<const Argument> entries(std::string_view parameter) const;
  // The workspace of a call that holds `peak` at its worst, with whatever of its results it has by then.
  [[nodiscard]] Bytes beyond_results(Bytes peak) const { return excess(peak, results); }
};

// What contiguous() and to() allocate.
Bytes contiguous_copy(const BoundTensor& tensor);
Bytes converted_copy(const BoundTensor& tensor, DType dtype);
// float32 for the narrower floating types.
DType accumulator_type(DType dtype);

namespace workspace {

Bytes attention(const KernelCall& call);
Bytes math_attention(const KernelCall& call);

Bytes linear(const KernelCall& call);
Bytes matmul(const KernelCall& call);
Bytes matrix_product(const KernelCall& call);
Bytes einsum(const KernelCall& call);
Bytes tensordot(const KernelCall& call);

Bytes convolution(const KernelCall& call);
Bytes pooling(const KernelCall& call);
Bytes max_pooling(const KernelCall& call);
Bytes upsampling(const KernelCall& call);

Bytes softmax(const KernelCall& call);
Bytes safe_softmax(const KernelCall& call);
Bytes layer_norm(const KernelCall& call);
Bytes rms_norm(const KernelCall& call);
Bytes cross_entropy(const KernelCall& call);
Bytes reduction(const KernelCall& call);
Bytes mean(const KernelCall& call);
Bytes sort(const KernelCall& call);

Bytes arithmetic(const KernelCall& call);
Bytes comparison(const KernelCall& call);
Bytes concatenation(const KernelCall& call);

}  // namespace workspace
}  // namespace fxfit
