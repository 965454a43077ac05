#pragma once

#include "fxfit/analysis/graph_result.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/report/json_report.h"

namespace fxfit {

// The members of one of the report's `graphs`.
void write_graph_members(const GraphResult& graph, const Settings& settings, Abridgement most, JsonWriter& json);

// The member `optimal_cuts`.
void write_optimal_cuts_member(const GraphResult& graph, const Settings& settings, JsonWriter& json);

}  // namespace fxfit
