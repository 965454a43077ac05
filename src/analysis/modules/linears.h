#pragma once

#include <vector>

#include "analysis/patterns/module_pattern.h"

// The kinds of module that calibration tells apart.
namespace fxfit {

// Those of class Linear. Where a file lacks base classes or all classes, also those that look like one.
ModuleSet find_linears(const Graph& graph);

// The modules that multiply by a 3-D weight, which is experts that split_experts() left. None stands for the root.
std::vector<ModuleId> find_unsplit_experts(const Graph& graph, const ModuleSet& linears);

// Whether a target lies directly inside an attention module that the graph computes with a fused kernel.
bool cuts_open_fused_attention(const Graph& graph, const ModuleSet& targets);

bool is_attention_module(const Graph& graph, ModuleId module);
bool is_expert_module(const Graph& graph, ModuleId module);

}  // namespace fxfit
