#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>

#include "fxfit/analysis/graph_result.h"
#include "fxfit/analysis/settings.h"

// Figures that several renderings derive from a result.
namespace fxfit {

// What the runtime and the reserve leave of the device. Empty without one.
inline std::optional<int64_t> allocator_room(const Settings& settings) {
  const std::optional<int64_t> budget = settings.device_budget();
  return budget ? std::optional(std::max<int64_t>(*budget - settings.runtime_bytes, 0)) : std::nullopt;
}

// Negative for a shortfall.
inline std::optional<int64_t> headroom(Bytes need, std::optional<int64_t> budget) {
  return budget && need.known() ? std::optional(*budget - need.at_least()) : std::nullopt;
}

inline Bytes total(const BytesByPurpose& split) { return std::accumulate(split.begin(), split.end(), Bytes()); }

// From 0 to 1.
inline std::optional<double> share_of(Bytes part, Bytes whole) {
  if (!part.known() || !whole.known() || whole.at_least() == 0) return std::nullopt;
  return static_cast<double>(part.at_least()) / static_cast<double>(whole.at_least());
}

}  // namespace fxfit
