#pragma once

#include <string>
#include <vector>

#include "fxfit/analysis/bound_sizes.h"
#include "fxfit/analysis/settings.h"

namespace fxfit {

// Sets of patterns that llm-compressor can cut this graph at, from coarse to fine: layers, their attention and MLP
// halves, attention and experts, single Linears. An empty set leaves the graph whole.
std::vector<std::vector<std::string>> target_choices(const Graph& graph, const BoundSizes& sizes, Calibration method);

}  // namespace fxfit
