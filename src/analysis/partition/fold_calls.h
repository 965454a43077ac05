#pragma once

#include <vector>

#include "analysis/patterns/module_pattern.h"
#include "fxfit/model/graph.h"

namespace fxfit {

// Nodes that are next to each other in program order and that the walk takes as one.
struct Unit {
  Range nodes;
  ModuleId target = {};  // If it is a call of one.
};

// One unit for each outermost call of a target, each outermost call that contains no target, and each other node.
std::vector<Unit> fold_calls(const Graph& graph, const ModuleSet& targets);

}  // namespace fxfit
