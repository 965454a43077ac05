#pragma once

#include "analysis/modules/call_spans.h"

// How long Python keeps tensors that the graph no longer reads. Both extend Value::held_until.
namespace fxfit {

// A module's arguments stay until it returns.
void hold_arguments(Graph& graph, const CallSpans& calls);

// For a graph that does not record its locals, errs on the large side. A module is taken to have one name for each type
// of tensor that it computes, and a stack of layers one more for its first input, as `inputs_embeds` is.
void hold_likely_locals(Graph& graph, const CallSpans& calls);

}  // namespace fxfit
