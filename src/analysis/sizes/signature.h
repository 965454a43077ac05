#pragma once

#include "fxfit/analysis/graph_result.h"
#include "fxfit/model/graph.h"

namespace fxfit {

// Names each input and output as a user would write it: input_ids, past[0].key, extras['mask']. The inputs line up
// with Graph::user_inputs. Throws Error where the graph's signature has another number of them.
SignatureNames name_signature(const Graph& graph);
std::vector<std::string> name_inputs(const Graph& graph);

}  // namespace fxfit
