#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "fxfit/model/graph.h"

namespace fxfit {

// Nodes that compute all of a layer's experts from 3-D weights.
struct FusedBlock {
  Range nodes;
  CallId call;
  int64_t experts = 0;
  int64_t hidden_size = 0;  // d
  int64_t width = 0;        // I
  bool has_gate = false;
  DType weight_dtype;
  ValueId hidden;                     // The tokens.
  std::vector<ValueId> routing;       // Its other inputs.
  std::vector<ValueId> matrices;      // In the order of their use, so the down projection is last.
  std::vector<ValueId> other_slices;  // Biases and scales, also with a slice for each expert.
  std::vector<ValueId> results;       // Those that a later node reads.
};

std::vector<FusedBlock> find_fused_blocks(const Graph& graph);

bool is_grouped_product(std::string_view op);

}  // namespace fxfit
