#pragma once

#include <cstddef>
#include <string>

#include "fxfit/analysis/graph_result.h"
#include "fxfit/analysis/settings.h"

// Why something does not fit, in a sentence.
namespace fxfit {

// "subgraph 4 (model.layers.3)".
std::string subgraph_subject(const GraphResult& graph, size_t index);

// What the device holds at a subgraph's worst moment, and where that is.
std::string worst_moment(const GraphResult& graph, const SubgraphResult& subgraph, const Settings& settings);

// Each gives the need against the budget, which the settings must have, and the cause.
std::string subgraph_shortfall(const GraphResult& graph, const SubgraphResult& subgraph, const Settings& settings);
std::string whole_model_shortfall(const GraphResult& graph, const Settings& settings);
std::string host_shortfall(const GraphResult& graph, size_t subgraph_index, const Settings& settings);

}  // namespace fxfit
