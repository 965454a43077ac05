#pragma once

#include <cstdint>
#include <vector>

#include "analysis/partition/run_order.h"
#include "fxfit/analysis/graph_result.h"

namespace fxfit {

struct Subgraph {
  Range positions;  // In RunOrder::nodes.
  Range targets;    // In RunOrder::targets.
};

// llm-compressor's cuts: what comes before the first target, then so many targets at a time.
class EvenCuts {
 public:
  EvenCuts(const RunOrder& order, int64_t targets_per_subgraph);

  [[nodiscard]] size_t size() const { return count_; }
  Subgraph operator[](size_t index) const;
  [[nodiscard]] std::vector<Range> positions() const;

 private:
  const RunOrder& order_;
  size_t per_subgraph_;
  size_t in_first_;  // One if nothing comes before the first target, else none.
  size_t count_;
};

// The positions from the start of one target call to the start of another, or to the end.
Range positions_of(const RunOrder& order, Range targets);

// Adds each subgraph to the result, with its targets, nodes, inputs, outputs and consumed names.
void list_subgraphs(const Graph& graph, const RunOrder& order, const EvenCuts& cuts, GraphResult& result);

}  // namespace fxfit
