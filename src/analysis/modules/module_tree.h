#pragma once

#include <span>
#include <vector>

#include "fxfit/model/graph.h"

namespace fxfit {

// Which module holds which modules and weights, as their names tell.
class ModuleTree {
 public:
  explicit ModuleTree(const Graph& graph);

  // As `model.modules()` lists them: each one before all that it holds.
  [[nodiscard]] std::span<const ModuleId> in_order() const { return order_; }
  // The positions in that list of a module and all that it holds.
  [[nodiscard]] Range subtree(ModuleId module) const { return entries_[module].subtree; }
  // None for a child of the root.
  [[nodiscard]] ModuleId parent(ModuleId module) const { return entries_[module].parent; }

  // Its own parameters and buffers.
  [[nodiscard]] std::span<const WeightId> weights(ModuleId module) const {
    return entries_[module].weights.of(weights_);
  }
  // `module.weight`, or where the file has lost that name, the first matrix that it reads. May be none.
  [[nodiscard]] WeightId main_weight(ModuleId module) const { return entries_[module].main_weight; }

 private:
  struct Entry {
    ModuleId parent;
    Range subtree;
    Range weights;
    WeightId main_weight;
  };

  void place_copies(const Repeat& repeat, IdVector<WeightId, ModuleId>& holders);
  void put_in_order();
  void find_unnamed_weights(const Graph& graph, const Body& body);

  IdVector<ModuleId, Entry> entries_;
  std::vector<ModuleId> order_;
  std::vector<WeightId> weights_;
};

}  // namespace fxfit
