#pragma once

#include "fxfit/analysis/plan.h"
#include "fxfit/report/sink.h"

namespace fxfit {

// They belong on standard error.
std::vector<std::string> plan_warnings(const PlanResult& result);

void write_plan_text(const PlanResult& result, bool colour, Sink& sink);

// docs/plan.md lists the keys.
void write_plan_json(const PlanResult& result, Sink& sink);

}  // namespace fxfit
