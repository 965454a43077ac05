#pragma once

#include "fxfit/analysis/bound_sizes.h"
#include "fxfit/analysis/graph_result.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/model/graph.h"

namespace fxfit {

// Counts the calls of each distinct schema, those in nested graphs included.
SchemaSummary summarize_schemas(const Graph& graph, const BoundSizes& sizes, SchemaKeyKind kind);

}  // namespace fxfit
