#pragma once

#include <array>
#include <vector>

#include "analysis/memory/node_player.h"
#include "analysis/modules/call_spans.h"
#include "analysis/workspace/workspace.h"

namespace fxfit {

struct WeightTotals {
  Bytes read;
  Bytes unread;
  Bytes resident;  // Read or not, with tied ones counted once.
};

WeightTotals total_weights(const Graph& graph, const BoundSizes& sizes);

// A graph's storages and each node's own needs at the bound sizes, from which the script of any nodes follows.
class MemoryModel {
 public:
  // What the `disabled` nodes compute is never allocated, nor is anything computed from that.
  MemoryModel(const Graph& graph, const BoundSizes& sizes, const IdVector<OperatorId, OperatorTraits>& traits,
              const KernelChoice& kernels, CallSpan disabled = {});
  MemoryModel(const MemoryModel&) = delete;
  MemoryModel& operator=(const MemoryModel&) = delete;
  ~MemoryModel() = default;

  Script script(const RunOrder& order, Range positions, View view, Extent extent = Extent::kFull) {
    return {tracer_.trace(order, positions, view, extent), &needs_, &bytes(view)};
  }

  // For each position and the end, the activations that are live across a cut before it.
  // The entries in and just after a steady range are not valid, but no cut falls there.
  [[nodiscard]] std::vector<Bytes> crossing_bytes(const RunOrder& order) const;

  // Whether both views give the same scripts, as where there is no Python, or every module is one node.
  [[nodiscard]] bool views_agree() const;

  [[nodiscard]] const Storages& storages() const { return storages_; }
  [[nodiscard]] const KernelChoice& kernels() const { return kernels_; }
  [[nodiscard]] const IdVector<StorageId, Bytes>& bytes(View view) const { return bytes_[static_cast<size_t>(view)]; }
  // Null for a node of the main body that takes nothing beyond its results.
  [[nodiscard]] const NodeNeed* need_of(NodeId node) const { return needs_.find(node); }
  // Whether some call of it may allocate more than is counted.
  [[nodiscard]] bool is_unmodelled(OperatorId op) const { return is_unmodelled_[op]; }

 private:
  struct BodyPeak {
    Bytes activations;
    Bytes with_workspace;
  };

  BodyPeak measure_nested(const Body& body);
  NodeNeeds find_needs(const Body& body);
  [[nodiscard]] NodeNeed nested_need(const Body& body, const Node& node) const;
  [[nodiscard]] Bytes created_bytes(const Body& body, const Node& node) const;
  void disable(CallSpan nodes);

  const Graph& graph_;
  const BoundSizes& sizes_;
  const IdVector<OperatorId, OperatorTraits>& traits_;
  KernelChoice kernels_;
  WorkspaceRules rules_;
  Storages storages_;
  std::array<IdVector<StorageId, Bytes>, 2> bytes_;  // By View.
  LivenessTracer tracer_;
  IdVector<OperatorId, bool> is_unmodelled_;
  IdVector<BodyId, BodyPeak> body_peaks_;
  NodeNeeds needs_;
};

}  // namespace fxfit
