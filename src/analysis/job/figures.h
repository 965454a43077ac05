#pragma once

#include "analysis/job/job.h"

namespace fxfit {

// Sets the sizes, targets and subgraphs of a result that has its signature.
void describe_job(const Job& job, GraphResult& result);

// Runs a job, and sets every memory figure of a result that already lists its subgraphs.
void measure_job(const Job& job, GraphResult& result);

}  // namespace fxfit
