#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/partition/run_order.h"
#include "analysis/storages/storages.h"

namespace fxfit {

// The graph alone frees a tensor after its last use. Python may keep it longer.
enum class View : uint8_t { kGraph, kPython };

// A brief run leaves out the order's steady positions.
enum class Extent : uint8_t { kBrief, kFull };

// One copy of a storage that is no weight, and the steps during which it is held, both included.
struct LiveRange {
  StorageId storage;
  uint32_t serial = 0;
  uint32_t first = 0;
  uint32_t last = 0;
  bool is_input = false;   // It is there before the first step, and whoever runs the nodes holds it.
  bool is_output = false;  // It is needed after the last step.
};

// What nodes that run in turn hold, and when.
struct Liveness {
  std::span<const NodeId> nodes;         // For each step.
  std::span<const uint32_t> copies;      // Of those. Empty in a nested body.
  absl::InlinedVector<Range, 1> played;  // The steps that are not left out.
  std::vector<LiveRange> ranges;         // In the order of their first use.
  std::vector<WeightId> weights;         // The distinct owners that are read, directly or through a view.

  [[nodiscard]] uint32_t copy_at(uint32_t step) const { return copies.empty() ? 0 : copies[step]; }
};

// Traces one sequence of nodes after another, each in time linear in its own length.
class LivenessTracer {
 public:
  LivenessTracer(const Graph& graph, const Storages& storages);

  Liveness trace(const RunOrder& order, Range positions, View view, Extent extent = Extent::kFull);
  // `nodes` are all of a nested body's, whose operands and weights are left to the node that runs it.
  Liveness trace(const Body& body, std::span<const NodeId> nodes);

 private:
  // Where the nodes lie in the main body. A nested body has no order.
  struct Scope {
    const Body& body;
    const RunOrder* order = nullptr;
    Range positions = {};
    View view = View::kGraph;
  };

  Liveness trace(const Scope& scope);
  void read(const Scope& scope, Copy<ValueId> value, uint32_t step, bool is_returned);
  void write(const Scope& scope, Copy<ValueId> value, uint32_t step, bool is_placeholder);
  [[nodiscard]] uint32_t last_step(const Scope& scope, Copy<ValueId> value, uint32_t step) const;
  void use(Copy<StorageId> copy, LiveRange use);
  void use_weight(WeightId owner);

  const Graph& graph_;
  const Storages& storages_;
  Liveness result_;
  Range left_out_;  // The next steps that are not played.
  // Positions in the result. They need no clearing: a stale one is told by what the result holds there.
  std::vector<uint32_t> range_of_;  // By serial number.
  IdVector<WeightId, uint32_t> slot_of_;
  // Each element of a tuple has a getitem, so its elements are visited once, at the end, and not at each read.
  absl::flat_hash_map<ValueId, LiveRange> tuple_reads_;
};

}  // namespace fxfit
