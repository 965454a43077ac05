#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/core/bytes.h"
#include "fxfit/model/graph.h"

namespace fxfit {

inline constexpr std::string_view kExpertClass = "ExpertMLP";

struct SplitBlock {
  StringId class_name;  // Of the module that held it, if one did.
  Bytes bytes;
};

// Replaces each block of fused experts as llm-compressor does before calibrating: by one ExpertMLP of Linears for each
// expert, whose output is added into the block's. An expert runs on all tokens, or on a copy of those routed to it.
// A block's experts become one Repeat, unless some of them match the `targets` and others do not.
std::vector<SplitBlock> split_experts(Graph& graph, bool runs_on_all_tokens, std::span<const std::string> targets);

}  // namespace fxfit
