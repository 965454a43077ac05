#pragma once

#include <span>
#include <vector>

#include "fxfit/model/graph.h"

namespace fxfit {

// A module call's first and last node in the main body. For a call in a nested graph, the node that runs that graph.
struct CallSpan {
  NodeId first;  // None if the call left no node.
  NodeId last;
};

// The tensors that a call reads from outside, weights aside, in the order of their first use, and those that it makes,
// the last one first.
struct CallTensors {
  std::vector<ValueId> inputs;
  std::vector<ValueId> results;
  bool is_nested = false;
};

// Where each module call lies in a graph, which must outlive it.
class CallSpans {
 public:
  explicit CallSpans(const Graph& graph);

  const CallSpan& operator[](CallId call) const { return spans_[call]; }
  // A parent comes before its children.
  [[nodiscard]] std::span<const CallId> starting_at(NodeId node) const { return starts_[node].of(by_start_); }
  [[nodiscard]] CallTensors tensors(CallId call) const;

 private:
  void extend(const Body& body, const Node& node, NodeId holder);

  const Graph& graph_;
  IdVector<CallId, CallSpan> spans_;
  std::vector<CallId> by_start_;
  IdVector<NodeId, Range> starts_;
};

// The first tensor among the user's inputs, whose first two sizes are the batch and the sequence. May be none.
ValueId batch_input(const Graph& graph);

}  // namespace fxfit
