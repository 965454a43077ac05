#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fxfit/analysis/module_pattern.h"
#include "fxfit/model/graph.h"

namespace fxfit {

struct TargetCall {
  ModuleId module;
  uint32_t position;  // Of its first node.
};

// The order in which the main body's nodes run, get_attr nodes aside. It does not depend on where the cuts fall, so a
// subgraph is a range of positions.
struct RunOrder {
  std::vector<NodeId> nodes;
  std::vector<TargetCall> targets;
  IdVector<ValueId, uint32_t> read_until;  // One past the position of its last reader; 0 if nothing reads it.

  [[nodiscard]] Range all() const { return {0, nodes.size()}; }
};

RunOrder program_order(const Graph& graph);

// llm-compressor's first-in, first-out walk, over module calls folded as its tracer leaves them.
RunOrder pipeline_order(const Graph& graph, const ModuleSet& targets);

}  // namespace fxfit
