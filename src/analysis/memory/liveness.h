#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/storages/storages.h"

namespace fxfit {

// The steps, both included, during which a storage is held.
struct LiveRange {
  StorageId storage;
  uint32_t first;
  uint32_t last;
};

struct Liveness {
  std::vector<LiveRange> ranges;  // Of the storages that are not weights.
  std::vector<WeightId> weights;  // The distinct owners that are read, directly or through a view.
};

// Finds live ranges for one sequence of nodes after another, each in time linear in its own length.
class LivenessTracer {
 public:
  LivenessTracer(const Graph& graph, const Storages& storages);

  // A stretch of the main body holds its inputs throughout, and to its end the values that are `needed_later`.
  // A nested body leaves its operands to the node that runs it. The result lasts until the next call.
  const Liveness& trace(const Body& body, std::span<const NodeId> nodes, absl::FunctionRef<bool(ValueId)> needed_later);

 private:
  void add_weight(WeightId owner);
  void hold(StorageId storage, uint32_t first_if_new, uint32_t last);
  bool note_tuple_read(ValueId tuple, uint32_t until);
  [[nodiscard]] bool is_held(StorageId storage) const;

  const Graph& graph_;
  const Storages& storages_;
  Liveness result_;
  // Positions in the result. They need no clearing: a stale one is told by what the result holds there.
  IdVector<StorageId, uint32_t> range_of_;
  IdVector<WeightId, uint32_t> slot_of_;
  absl::flat_hash_map<ValueId, uint32_t> tuples_read_until_;
};

}  // namespace fxfit
