#pragma once

#include "analysis/operators/kernel_choice.h"
#include "analysis/operators/operators.h"
#include "fxfit/model/copies.h"

namespace fxfit {

using StorageId = Id<struct StorageTag>;

// One allocation, which several values may share.
struct Storage {
  Bytes bytes;
  ValueId creator;
  CallId call = {};      // In which it was created.
  WeightId weight = {};  // The owning weight, if it is one's.
  // Each copy of each storage has a serial number, in the order of the program. That of a weight is its owner's id.
  uint32_t first_serial = 0;
  uint32_t stride = 0;  // From one copy to the next. 0 outside a repeat.

  [[nodiscard]] uint32_t serial(uint32_t copy) const { return first_serial + copy * stride; }
};

// Which values share which memory, in every body of a graph.
struct Storages {
  IdVector<StorageId, Storage> all;
  IdVector<ValueId, StorageId> of_value;  // None for a scalar or a tuple.
  uint32_t serials = 0;                   // Those of activations are less.

  // The activation that has this serial number.
  [[nodiscard]] Copy<StorageId> find(uint32_t serial) const;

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
