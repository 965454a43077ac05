#pragma once

#include "analysis/job/job.h"

namespace fxfit {

// Of all cuts before target calls at which every subgraph fits, the fewest, and among those the ones with the fewest
// bytes across them. Under calibration or an allocator it can miss some, but does no worse than the job's own cuts.
// Throws Refusal past the limit of targets.
OptimalCuts find_optimal_cuts(const Job& job, const RunOutcome& evenly_cut);

}  // namespace fxfit
