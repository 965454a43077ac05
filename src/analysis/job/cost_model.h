#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/calibration/calibration.h"
#include "analysis/memory/memory_model.h"
#include "fxfit/analysis/graph_result.h"

namespace fxfit {

// The first tensor among the user's inputs, whose first two sizes are the batch and the sequence. May be none.
ValueId batch_input(const Graph& graph);

// A run order, and what is live across each place that it could be cut at.
struct Pipeline {
  const RunOrder& order;
  std::vector<Bytes> crossing;
};

// What any stretch of a graph needs of the device and the host, at one set of sizes and under one calibration method.
// The graph and the sizes must outlive it.
class CostModel {
 public:
  CostModel(const Graph& graph, const BoundSizes& sizes, const Settings& settings);

  [[nodiscard]] Pipeline pipeline(const RunOrder& order) const { return {order, memory_.crossing_bytes(order)}; }

  // Sets a subgraph's figures, and whether they fit. The profile lasts until the next call. The settings may differ
  // from the constructor's in budgets, samples and offloading.
  const Profile& measure(const Pipeline& pipeline, Range positions, const Settings& settings, SubgraphResult& subgraph);
  [[nodiscard]] Bytes host_cache(const Pipeline& pipeline, Range positions, const Settings& settings) const;

  // Whether it passes each budget that the settings have.
  bool fits(const Pipeline& pipeline, Range positions, const Settings& settings);

  // All of the model at once, with the weights that nothing reads.
  const Profile& measure_whole(const RunOrder& program, const Settings& settings, WholeModelResult& whole);

  [[nodiscard]] const MemoryModel& memory() const { return memory_; }
  [[nodiscard]] const std::optional<CalibrationModel>& calibration() const { return calibration_; }

 private:
  CostModel(const Graph& graph, const BoundSizes& sizes, const Settings& settings, std::vector<Linear> linears);
  CalibrationCost cost_of(const Profile& profile, std::span<const NodeId> nodes, const Settings& settings);

  std::optional<int64_t> batch_;
  MemoryModel memory_;
  std::optional<CalibrationModel> calibration_;
};

bool passes(const SubgraphResult& subgraph, const Settings& settings);

}  // namespace fxfit
