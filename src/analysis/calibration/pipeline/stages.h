#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/run/forward.h"

namespace fxfit {

// A module call that Python runs within a subgraph, so that its hooks fire.
struct StagedCall {
  CallId call;
  Range steps;
};

// A subgraph as the pipeline sees it.
struct Stage {
  Range positions;
  Script script;
  std::vector<StagedCall> calls;  // By their first steps, a parent before its children.
  std::vector<ModuleId> modules;  // `Subgraph.submodules`, in the order of the tree.
  size_t shape = 0;               // Equal for stages whose nodes allocate alike.
};

// Its shape, with how the patterns that were matched so far tell its modules apart.
size_t kind_of(const SizedModel& sized, const Stage& stage);

std::vector<Stage> list_stages(SizedModel& sized, const Route& route);

// `find_modules_outside_subgraphs`: those that the tracer looks into or misses, and those that are never called.
std::vector<ModuleId> modules_outside(const Model& model, const RunOrder& order);

}  // namespace fxfit
