#include "fxfit/core/string_pool.h"

#include "fxfit/core/error.h"

namespace fxfit {

StringId StringPool::add(std::string_view text) {
  if (characters_.size() + text.size() >= UINT32_MAX) fail("its names take more than 4 GiB");
  characters_.insert(characters_.end(), text.begin(), text.end());
  starts_.push_back(static_cast<uint32_t>(characters_.size()));
  return StringId(starts_.size() - 2);
}

void StringPool::reserve(size_t strings, size_t characters) {
  starts_.reserve(strings);
  characters_.reserve(characters);
}

}  // namespace fxfit
