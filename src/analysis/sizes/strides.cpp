#include "analysis/sizes/strides.h"

#include <algorithm>

namespace fxfit {

bool is_contiguous(const BoundTensor& tensor) {
  if (tensor.elements == 0) return true;
  int64_t expected = 1;
  for (size_t dim = tensor.sizes.size(); dim-- > 0;) {
    if (tensor.sizes[dim] != 1 && tensor.strides[dim] != expected) return false;
    expected *= tensor.sizes[dim];
  }
  return true;
}

bool is_channels_last(const BoundTensor& tensor) {
  if (tensor.sizes.size() != 4 && tensor.sizes.size() != 5) return false;
  BoundTensor moved = tensor;
  std::rotate(moved.sizes.begin() + 1, moved.sizes.begin() + 2, moved.sizes.end());
  std::rotate(moved.strides.begin() + 1, moved.strides.begin() + 2, moved.strides.end());
  return is_contiguous(moved);
}

bool is_expanded(const BoundTensor& tensor) {
  for (size_t dim = 0; dim < tensor.sizes.size(); ++dim) {
    if (tensor.sizes[dim] > 1 && tensor.strides[dim] == 0) return true;
  }
  return false;
}

// Wherever the strides jump, the new sizes must have a boundary too.
bool can_view_as(const BoundTensor& tensor, std::span<const int64_t> sizes) {
  if (tensor.elements == 0) return true;
  int64_t inner_elements = 1;
  int64_t next_stride = 0;
  int64_t new_inner_elements = 1;
  for (size_t dim = tensor.sizes.size(); dim-- > 0;) {
    if (tensor.sizes[dim] == 1) continue;
    if (inner_elements > 1 && tensor.strides[dim] != next_stride) {
      for (; !sizes.empty() && new_inner_elements < inner_elements; sizes = sizes.first(sizes.size() - 1)) {
        new_inner_elements = checked_mul(new_inner_elements, sizes.back());
      }
      if (new_inner_elements != inner_elements) return false;
    }
    inner_elements *= tensor.sizes[dim];
    next_stride = checked_mul(tensor.strides[dim], tensor.sizes[dim]);
  }
  return true;
}

bool same_layout(const BoundTensor& a, const BoundTensor& b) {
  if (a.sizes != b.sizes) return false;
  for (size_t dim = 0; dim < a.sizes.size() && a.elements > 0; ++dim) {
    if (a.sizes[dim] != 1 && a.strides[dim] != b.strides[dim]) return false;
  }
  return true;
}

}  // namespace fxfit
