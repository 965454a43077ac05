#pragma once

#include "analysis/operators/kernel_choice.h"
#include "analysis/operators/operators.h"

namespace fxfit {

using StorageId = Id<struct StorageTag>;

// One allocation, which several values may share.
struct Storage {
  Bytes bytes;
  ValueId creator;
  CallId call = {};      // In which it was created.
  WeightId weight = {};  // The owning weight, if it is one's.
};

// Which values share which memory, in every body of a graph.
struct Storages {
  IdVector<StorageId, Storage> all;
  IdVector<ValueId, StorageId> of_value;  // None for a scalar or a tuple.

  // Visits what keeping this value of the body keeps: its storage, or each one of a tuple.
  template <class Visit>
  void for_each_held_by(const Graph& graph, const Body& body, ValueId value, Visit&& visit) const {
    if (of_value[value]) return visit(of_value[value]);
    if (graph.values[value].kind != ValueKind::kTuple) return;
    for (ValueId element : body.results_of(body.nodes[graph.values[value].producer])) {
      if (of_value[element]) visit(of_value[element]);
    }
  }
};

// A copy that attention does not need in this form shares the storage of its source.
Storages assign_storages(const Graph& graph, const BoundSizes& sizes,
                         const IdVector<OperatorId, OperatorTraits>& traits,
                         AttentionForm form = AttentionForm::kAsTraced);

}  // namespace fxfit
