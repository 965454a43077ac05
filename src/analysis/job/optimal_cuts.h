#pragma once

#include "analysis/job/cost_model.h"
#include "analysis/partition/partition.h"

namespace fxfit {

// Of all cuts before target calls at which every subgraph fits, the fewest, and among those the ones with the fewest
// bytes across them. Throws Error past the limit of targets.
OptimalCuts find_optimal_cuts(const Graph& graph, CostModel& costs, const Pipeline& pipeline, const EvenCuts& even,
                              const Settings& settings);

}  // namespace fxfit
