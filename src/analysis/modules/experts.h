#pragma once

#include <string_view>

#include "fxfit/model/graph.h"

namespace fxfit {

inline constexpr std::string_view kExpertClass = "ExpertMLP";

// Replaces each block of fused experts as llm-compressor does before calibrating: by one ExpertMLP of Linears for each
// expert, which runs on all tokens and whose output is added into the block's.
void split_experts(Graph& graph);

}  // namespace fxfit
