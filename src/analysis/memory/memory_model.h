#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/memory/liveness.h"
#include "fxfit/analysis/run_order.h"
#include "fxfit/analysis/settings.h"

namespace fxfit {

struct StepBytes {
  Bytes live;  // With what a nested graph holds at its worst.
  Bytes workspace;
};

// The memory of a stretch of nodes that run in turn.
struct Profile {
  const Liveness* liveness = nullptr;
  std::vector<StepBytes> steps;
  Bytes weights;
  Bytes peak_activations;
  Bytes peak_with_workspace;
  uint32_t peak_step = 0;  // With workspace.
};

struct WeightTotals {
  Bytes read;
  Bytes unread;
  Bytes resident;  // Read or not, with tied ones counted once.
};

// A graph's storages and each node's own needs at the bound sizes, from which any stretch's memory follows.
class MemoryModel {
 public:
  // What `disabled_node`, if there is one, computes is never allocated, nor is anything computed from that.
  MemoryModel(const Graph& graph, const BoundSizes& sizes, AttentionKernel attention, NodeId disabled_node = {});
  MemoryModel(const MemoryModel&) = delete;
  MemoryModel& operator=(const MemoryModel&) = delete;
  ~MemoryModel() = default;

  // The result lasts until the next call.
  const Profile& profile(const RunOrder& order, Range positions);

  // For each position and the end, the activations that are live across a cut before it.
  [[nodiscard]] std::vector<Bytes> crossing_bytes(const RunOrder& order) const;

  [[nodiscard]] const Storages& storages() const { return storages_; }
  [[nodiscard]] const WeightTotals& weights() const { return weights_; }
  [[nodiscard]] const IdVector<OperatorId, OperatorTraits>& traits() const { return traits_; }

 private:
  using NodeNeeds = IdVector<NodeId, StepBytes>;  // Beyond the node's inputs and results.

  [[nodiscard]] NodeNeeds find_needs(const Body& body, AttentionKernel attention) const;
  [[nodiscard]] StepBytes nested_needs(const Body& body, const Node& node) const;
  [[nodiscard]] Bytes created_bytes(const Body& body, const Node& node) const;
  void fill_profile(const Liveness& liveness, std::span<const NodeId> nodes, const NodeNeeds& needs);
  void disable_from(NodeId first);
  void total_weights();

  const Graph& graph_;
  const BoundSizes& sizes_;
  IdVector<OperatorId, OperatorTraits> traits_;
  Storages storages_;
  LivenessTracer tracer_;
  IdVector<BodyId, StepBytes> body_peaks_;  // The workspace is what the peak with it exceeds the peak without by.
  NodeNeeds needs_;
  WeightTotals weights_;
  Profile profile_;
  std::vector<RunningBytes> changes_;
};

}  // namespace fxfit
