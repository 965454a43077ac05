#pragma once

#include <string>
#include <vector>

#include "analysis/job/job.h"

namespace fxfit {

// Sets of patterns that llm-compressor can cut this graph at, from coarse to fine: layers, their attention and MLP
// halves, attention and experts, single Linears.
std::vector<std::vector<std::string>> target_choices(const Job& job);

}  // namespace fxfit
