#include "analysis/calibration/tensors/tensor.h"

namespace fxfit {
namespace {

int64_t width_of(DType dtype) { return dtype.bytes_for(1).at_least(); }

std::nullopt_t unknown(Session& session) {
  session.on_device(Bytes::unknown());
  return std::nullopt;
}

}  // namespace

std::optional<Matrix> weight_matrix(Session& session, ModuleId module) {
  const ModuleWeight* weight = session.weight_of(module);
  if (weight == nullptr || !weight->rows || !weight->columns || !weight->dtype.known()) return unknown(session);
  return Matrix{*weight->rows, *weight->columns, width_of(weight->dtype)};
}

std::optional<Matrix> first_matrix(Session& session, std::span<const Activation> tensors) {
  const BoundTensor* tensor = tensors.empty() ? nullptr : tensors.front().tensor;
  if (tensor == nullptr || !tensor->dtype.known()) return unknown(session);
  const int64_t columns = tensor->sizes.empty() ? 1 : tensor->sizes.back();
  return Matrix{columns == 0 ? 0 : tensor->elements / columns, columns, width_of(tensor->dtype)};
}

Tensor Tensor::chain(int steps) const {
  Tensor result = *this;
  for (int step = 0; step < steps; ++step) result = result.map();
  return result;
}

}  // namespace fxfit
