#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "analysis/job/cost_model.h"

// What explains a graph's memory figures.
namespace fxfit {

struct MemoryDetails {
  const Graph& graph;
  const BoundSizes& sizes;
  const CostModel& costs;

  // `profile` is that of these nodes. Null if there are none.
  [[nodiscard]] std::shared_ptr<const Peak> peak(const Profile& profile, std::span<const NodeId> nodes) const;

  // `profile` is the whole program's. Leaves each step's subgraph to the caller.
  [[nodiscard]] Timeline timeline(const Profile& profile, std::span<const NodeId> nodes) const;

  [[nodiscard]] std::vector<std::string> unmodelled_ops() const;

  // Each cause of an unknown figure.
  [[nodiscard]] Findings unknowns(const SymbolValues& symbols) const;
};

}  // namespace fxfit
