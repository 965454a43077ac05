#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "fxfit/model/graph.h"
#include "read/names/module_index.h"

// Joining weights to what refers to them by name.
namespace fxfit {

// The weight of each name, or none. The index is over the names sought, which are far fewer than the weights, and the
// weights are passed over once.
std::vector<WeightId> find_weights(const Graph& graph, std::span<const std::string_view> names);

// Records that two weights share one storage. Ignored unless both are of one type.
void tie_weights(Graph& graph, WeightId a, WeightId b);
// Points every tied weight straight at its owner, once all ties are recorded.
void flatten_ties(Graph& graph);

// Sets Module::weights for each module that is called, to all the weights under its path.
void assign_weights_to_called_modules(Graph& graph, const ModuleIndex& modules);

}  // namespace fxfit
