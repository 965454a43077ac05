#pragma once

#include <cstdint>
#include <variant>

// What there is to say of a search: for cuts, for a plan or for a largest size.
namespace fxfit {

struct TooManyTargetsToCut {
  int64_t calls = 0;
  int64_t limit = 0;
};

using SearchFinding = std::variant<TooManyTargetsToCut>;

}  // namespace fxfit
