#pragma once

#include <cstdint>
#include <optional>

#include "analysis/operators/operator_table.h"
#include "fxfit/analysis/bound_sizes.h"
#include "fxfit/model/graph.h"

namespace fxfit {

// An attention call, whatever its operator's layout. A size is empty where it is unknown. Of sequences that are packed
// end to end, the lengths are the longest.
struct AttentionShape {
  std::optional<int64_t> batch = {};
  std::optional<int64_t> query_heads = {};
  std::optional<int64_t> key_heads = {};
  std::optional<int64_t> query_length = {};
  std::optional<int64_t> key_length = {};
  std::optional<int64_t> head_size = {};
  int64_t window = 0;  // From the call's own arguments; 0 if they give none.
  bool is_causal = false;
  ValueId query = {};
  ValueId mask = {};  // None without an explicit mask or bias.
};

// Empty if the node is no attention call, forward or backward. `info` is its operator's entry in the OperatorTable.
std::optional<AttentionShape> attention_shape(const Graph& graph, const BoundSizes& sizes, const Body& body,
                                              const Node& node, const OperatorInfo* info);

}  // namespace fxfit
