#pragma once

#include <cstdint>
#include <span>

// Arithmetic on a tensor's sizes and strides, which are of equal rank and not negative.
namespace fxfit {

int64_t element_count(std::span<const int64_t> sizes);

// The elements that a storage needs to hold the tensor: 1 + sum((size - 1) * stride), or none if a size is 0.
int64_t storage_elements(std::span<const int64_t> sizes, std::span<const int64_t> strides);

}  // namespace fxfit
