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

// What the device must have.
inline Bytes device_total(const DeviceNeed& need, const Settings& settings) {
  return need.reserved + Bytes(settings.runtime_bytes) + Bytes(settings.reserve_bytes);
}

// Whether the job goes through the graph's subgraphs, so that each must fit.
inline bool judges_subgraphs(const GraphResult& graph, const Settings& settings) {
  return settings.residency == Residency::kSequential && graph.run.runs_subgraphs;
}

// What a need leaves of the device, negative for a shortfall. Empty where the allocator's extra is what does not fit.
inline std::optional<int64_t> headroom(Bytes need, std::optional<bool> fits, const Settings& settings) {
  const std::optional<int64_t> room = allocator_room(settings);
  if (!room || !need.known() || (need.at_least() <= *room && fits != true)) return std::nullopt;
  return *room - need.at_least();
}

inline Bytes total(const BytesByPurpose& split) { return std::accumulate(split.begin(), split.end(), Bytes()); }

// From 0 to 1.
inline std::optional<double> share_of(Bytes part, Bytes whole) {
  if (!part.known() || !whole.known() || whole.at_least() == 0) return std::nullopt;
  return static_cast<double>(part.at_least()) / static_cast<double>(whole.at_least());
}

}  // namespace fxfit
