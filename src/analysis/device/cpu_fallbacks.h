#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "fxfit/analysis/graph_result.h"
#include "fxfit/core/devices.h"
#include "fxfit/model/graph.h"

// The operators that a back end has no kernel for, and runs on the CPU. Only torch_npu does that.
namespace fxfit {

// For "aten.NAME.OVERLOAD"; for "aten.NAME", whether every overload does.
bool falls_back_to_cpu(std::string_view op, Backend backend);

// Those of the calls that fall back, summed for each operator and sorted by name.
std::vector<OperatorCalls> cpu_fallbacks(std::span<const OperatorCalls> calls, Backend backend);

// The same for a graph's nodes, nested ones included, and for calls outside it, such as a recipe's.
std::vector<OperatorCalls> cpu_fallbacks(const Graph& graph, Backend backend,
                                         std::span<const OperatorCalls> other_calls = {});

}  // namespace fxfit
