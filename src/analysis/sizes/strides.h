#pragma once

#include <cstdint>
#include <span>

#include "fxfit/analysis/bound_sizes.h"

// What a tensor's strides allow without a copy.
namespace fxfit {

bool is_contiguous(const BoundTensor& tensor);

// Whether it is contiguous once its second dimension is moved to the end.
bool is_channels_last(const BoundTensor& tensor);

// Whether it repeats its elements along a dimension.
bool is_expanded(const BoundTensor& tensor);

// Whether a view with these sizes, of as many elements, exists.
bool can_view_as(const BoundTensor& tensor, std::span<const int64_t> sizes);

// Whether two tensors of equal sizes lay their elements out alike.
bool same_layout(const BoundTensor& a, const BoundTensor& b);

}  // namespace fxfit
