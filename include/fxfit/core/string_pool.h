#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/core/id.h"

namespace fxfit {

using StringId = Id<struct StringTag>;

// Many strings in one allocation. A view is valid until the next add().
class StringPool {
 public:
  StringId add(std::string_view text);
  void reserve(size_t strings, size_t characters);

  // An id that refers to nothing gives the empty string.
  std::string_view operator[](StringId id) const {
    if (!id) return {};
    return {characters_.data() + starts_[id.index], starts_[id.index + 1] - starts_[id.index]};
  }

 private:
  std::vector<char> characters_;
  std::vector<uint32_t> starts_{0};
};

}  // namespace fxfit
