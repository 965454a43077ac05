#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "fxfit/analysis/graph_result.h"
#include "fxfit/analysis/settings.h"

namespace fxfit {

// Subgraphs that one table row stands for.
struct SubgraphRow {
  std::vector<size_t> members;  // Indices, ascending.
  size_t largest = 0;           // The member whose figures the row shows.
};

struct SubgraphRows {
  std::vector<SubgraphRow> shown;  // In run order.
  std::vector<size_t> hidden;      // Subgraphs in no row.
  bool members_differ = false;     // Some row's members have different figures.
};

// Whether that subgraph is judged, and not shown to fit.
bool fails_the_device(const GraphResult& graph, size_t index, const Settings& settings);

// Folds like subgraphs into at most `most_rows` rows. Those that fail are kept first, then the largest.
SubgraphRows fold_subgraphs(const GraphResult& graph, const Settings& settings, size_t most_rows);
SubgraphRows unfolded_subgraphs(const GraphResult& graph);

// "4", "1-30", or "58 of 4-119" for members with others between them.
std::string row_indices(const SubgraphRow& row);
// "model.layers.{0..29}".
std::string row_targets(const SubgraphRow& row, const GraphResult& graph);

}  // namespace fxfit
