#pragma once

#include <string>
#include <vector>

#include "analysis/job/job.h"

// Where a job's figures are unknown, or say less than they seem to.
namespace fxfit {

// Sorted by name.
std::vector<std::string> unmodelled_ops(const SizedModel& sized);

// Each cause of an unknown figure that lies in the graph.
Findings unknown_sizes(const SizedModel& sized, const SymbolValues& symbols);

// What there is to say of a calibration before it runs. Throws Refusal if the short form has nothing to work on.
Findings calibration_caveats(const Job& job);

}  // namespace fxfit
