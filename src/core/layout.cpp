#include "fxfit/core/layout.h"

#include <algorithm>

#include "fxfit/core/checked.h"

namespace fxfit {
namespace {

bool is_empty(std::span<const int64_t> sizes) { return std::find(sizes.begin(), sizes.end(), 0) != sizes.end(); }

}  // namespace

int64_t element_count(std::span<const int64_t> sizes) {
  if (is_empty(sizes)) return 0;
  int64_t count = 1;
  for (int64_t size : sizes) count = checked_mul(count, size);
  return count;
}

int64_t storage_elements(std::span<const int64_t> sizes, std::span<const int64_t> strides) {
  if (is_empty(sizes)) return 0;
  int64_t count = 1;
  for (size_t dim = 0; dim < sizes.size(); ++dim) count = checked_add(count, checked_mul(sizes[dim] - 1, strides[dim]));
  return count;
}

}  // namespace fxfit
