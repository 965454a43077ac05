#pragma once

#include "fxfit/analysis/plan.h"
#include "fxfit/report/sink.h"

namespace fxfit {

// They belong on standard error.
std::vector<std::string> plan_warnings(const PlanResult& result);

// `input` is the path and any options for its export, as the command that confirms the plan must repeat them.
void write_plan_text(const PlanResult& result, const std::vector<std::string>& input, bool colour, Sink& sink);

// docs/plan.md lists the keys.
void write_plan_json(const PlanResult& result, const std::vector<std::string>& input, Sink& sink);

}  // namespace fxfit
