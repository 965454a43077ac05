#include "fxfit/analysis/workspace.h"

#include "fxfit/analysis/strides.h"

namespace fxfit {
namespace {

Bytes attention_workspace(const OperatorCall& call, AttentionKernel kernel) {
  const BoundTensor* query = call.tensor(call.input("query"));
  const BoundTensor* key = call.tensor(call.input("key"));
  const ValueId mask_value = call.input("attn_mask");
  const BoundTensor* mask = call.tensor(mask_value);
  if (query == nullptr || key == nullptr || (mask_value && mask == nullptr)) return Bytes::unknown();
  if (query->sizes.size() < 2 || key->sizes.size() < 2 || query->elements == 0) return {};
  const Bytes row_sums = Bytes(query->elements / query->sizes.back()) * 4;
  const Bytes mask_copy =
      mask != nullptr && mask->dtype.name() == "bool" ? query->dtype.bytes_for(mask->elements) : Bytes();
  return mask_copy + (kernel == AttentionKernel::kFlash ? row_sums : row_sums * key->sizes[key->sizes.size() - 2] * 2);
}

Bytes fold_workspace(const OperatorCall& call) {
  const BoundTensor* input = call.tensor(call.input(0));
  if (input == nullptr) return Bytes::unknown();
  if (input->sizes.size() < 3 || input->elements == 0) return {};
  const std::array folded{input->elements / input->sizes.back(), input->sizes.back()};
  return can_view_as(*input, folded) ? Bytes() : input->dense_bytes();
}

}  // namespace

Bytes workspace_bytes(const OperatorCall& call, AttentionKernel attention) {
  const std::string_view family = call.traits.family;
  if (family == "aten.scaled_dot_product_attention") return attention_workspace(call, attention);
  if (family == "aten.linear" || family == "aten.matmul") return fold_workspace(call);
  return {};
}

}  // namespace fxfit
