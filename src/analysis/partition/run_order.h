#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/patterns/module_pattern.h"
#include "fxfit/model/copies.h"

namespace fxfit {

struct TargetCall {
  ModuleId module;
  uint32_t position;  // Of its first node.
};

// A position for each copy of something, at even steps.
struct Spacing {
  uint32_t first = 0;
  uint32_t period = 0;

  [[nodiscard]] uint32_t at(uint32_t copy) const { return first + copy * period; }
};

// The order in which the main body's nodes run, get_attr nodes aside. Each copy of a node has a position. The order
// does not depend on where the cuts fall, so a subgraph is a range of positions.
struct RunOrder {
  std::vector<NodeId> nodes;
  std::vector<uint32_t> copies;  // For each position, which copy of its node runs there.
  std::vector<TargetCall> targets;
  IdVector<ValueId, Spacing> read_until;  // One past the position of its last reader; 0 if nothing reads it.
  IdVector<NodeId, Spacing> position_of;  // A get_attr node has that of the node before it.
  // For each position, one past the end of the module call that Python runs around it. Between such calls, the traced
  // graph runs instead, which drops each tensor after its last use.
  std::vector<uint32_t> python_end;
  // The middle copies of each repeat that has no cut inside it and leaves nothing behind. To leave them out changes no
  // peak of the graph's own tensors.
  std::vector<Range> steady;

  [[nodiscard]] Copy<NodeId> at(uint32_t position) const { return {nodes[position], copies[position]}; }
  [[nodiscard]] uint32_t position(Copy<NodeId> node) const { return position_of[node.id].at(node.number); }
  [[nodiscard]] uint32_t end_of_reads(Copy<ValueId> value) const { return read_until[value.id].at(value.number); }
  [[nodiscard]] Range all() const { return {0, nodes.size()}; }
};

RunOrder program_order(const Graph& graph);

// llm-compressor's first-in, first-out walk, over module calls folded as its tracer leaves them.
// In a calibration, the tracer also wraps the making of the mask as one call, so that no target comes between its
// nodes.
RunOrder pipeline_order(const Graph& graph, const ModuleSet& targets, bool wraps_mask = false);

}  // namespace fxfit
