#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "analysis/run/forward.h"

namespace fxfit {

// A module call that Python runs within a subgraph, so that its hooks fire.
struct StagedCall {
  Copy<CallId> call;
  Range steps;
};

// What running some positions takes.
struct Routine {
  Range positions;
  Script script;
  std::vector<StagedCall> calls;  // By their first steps, a parent before its children.
};

// A subgraph as the pipeline sees it.
struct Stage {
  Range positions;
  std::vector<ModuleId> modules;  // `Subgraph.submodules`, in the order of the tree.
  size_t shape = 0;               // Equal for stages whose nodes allocate alike.
  bool is_shifted = false;        // It is the stage before it, for later copies of a repeat.
  mutable std::array<std::shared_ptr<const Routine>, 2> routines = {};  // By Extent, once they are needed.
};

// Its shape, with how the patterns that were matched so far tell its modules apart.
size_t kind_of(const SizedModel& sized, const Stage& stage);

std::vector<Stage> list_stages(SizedModel& sized, const Route& route);

const Routine& routine_of(SizedModel& sized, const RunOrder& order, const Stage& stage, Extent extent);

// `find_modules_outside_subgraphs`: those that the tracer looks into or misses, and those that are never called.
std::vector<ModuleId> modules_outside(const Model& model, const RunOrder& order);

}  // namespace fxfit
