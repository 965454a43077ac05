#pragma once

#include "analysis/job/job.h"

namespace fxfit {

// Of all cuts before target calls at which every subgraph fits, the fewest, and among those the ones with the fewest
// bytes across them. Throws Refusal past the limit of targets.
OptimalCuts find_optimal_cuts(const Job& job);

}  // namespace fxfit
