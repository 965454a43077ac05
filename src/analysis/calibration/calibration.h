#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/memory/memory_model.h"
#include "analysis/modules/linears.h"
#include "fxfit/analysis/graph_result.h"

namespace fxfit {

struct CalibrationCost {
  DeviceSplit device;  // At the worst moment.
  Bytes statistics;
  Bytes expert_statistics;
  Bytes offloaded;  // The statistics that the host holds.
};

// What llm-compressor's methods add to a subgraph. docs/calibration.md gives the formulas.
class CalibrationModel {
 public:
  // Throws Error if the graph has no Linear.
  CalibrationModel(const Graph& graph, const Storages& storages, std::vector<Linear> linears, const Settings& settings);

  // `profile` is that of these nodes, and `batch` is the number of samples that run at once.
  CalibrationCost cost(std::span<const NodeId> nodes, const Profile& profile, const Settings& settings,
                       std::optional<int64_t> batch);

  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }
  [[nodiscard]] std::vector<std::string_view> unsized_linears() const;

 private:
  struct Call {
    const Linear* linear;
    uint32_t step;
    bool is_first;  // Of its module in the subgraph. A module has one Hessian, however often it is called.
  };

  void drop_ignored(const Settings& settings);
  [[nodiscard]] StorageId input_storage(const Linear& linear) const;
  void list_calls(std::span<const NodeId> nodes);
  [[nodiscard]] CalibrationCost hessian_cost(const Profile& profile, const Settings& settings) const;
  [[nodiscard]] CalibrationCost awq_cost(const Profile& profile, int64_t samples, std::optional<int64_t> batch) const;

  const Graph& graph_;
  const Storages& storages_;
  std::vector<Linear> linears_;  // Without the ignored ones.
  IdVector<NodeId, Range> linears_at_;
  IdVector<StorageId, uint32_t> readers_;  // How many Linears have it as their input, in the whole graph.
  bool has_experts_ = false;
  std::vector<std::string> warnings_;
  std::vector<Call> calls_;
  IdVector<ModuleId, bool> is_listed_;
};

}  // namespace fxfit
