#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

// What there is to say of the sizes that a graph was bound to.
namespace fxfit {

// Calibration was sized at the example that the graph was traced with.
struct CalibratedAtExample {
  std::vector<int64_t> sizes;
  bool is_static = false;
};

using SizeFinding = std::variant<CalibratedAtExample>;

}  // namespace fxfit
