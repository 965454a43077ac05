#pragma once

#include <cstdint>
#include <optional>

#include "fxfit/analysis/graph_result.h"

// Figures that several renderings derive from a result.
namespace fxfit {

// Negative for a shortfall.
inline std::optional<int64_t> headroom(Bytes need, std::optional<int64_t> budget) {
  return budget && need.known() ? std::optional(*budget - need.at_least()) : std::nullopt;
}

// A tensor's part, from 0 to 1, of all that is live at the peak.
inline std::optional<double> share_of_peak(const LiveTensor& tensor, const Peak& peak) {
  if (!tensor.bytes.known() || !peak.live_bytes.known() || peak.live_bytes.at_least() == 0) return std::nullopt;
  return static_cast<double>(tensor.bytes.at_least()) / static_cast<double>(peak.live_bytes.at_least());
}

}  // namespace fxfit
