#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/patterns/module_pattern.h"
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
  IdVector<NodeId, uint32_t> position_of;  // A get_attr node has that of the node before it.
  // For each position, one past the end of the module call that Python runs around it. Between such calls, the traced
  // graph runs instead, which drops each tensor after its last use.
  std::vector<uint32_t> python_end;

  [[nodiscard]] Range all() const { return {0, nodes.size()}; }
};

RunOrder program_order(const Graph& graph);

// llm-compressor's first-in, first-out walk, over module calls folded as its tracer leaves them.
// In a calibration, the tracer also wraps the making of the mask as one call, so that no target comes between its
// nodes.
RunOrder pipeline_order(const Graph& graph, const ModuleSet& targets, bool wraps_mask = false);

}  // namespace fxfit
