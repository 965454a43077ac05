#pragma once

#include "fxfit/analysis/plan.h"
#include "fxfit/report/sink.h"

namespace fxfit {

void write_plan_text(const PlanResult& result, bool colour, Sink& sink);

// docs/calibration.md lists the keys.
void write_plan_json(const PlanResult& result, Sink& sink);

}  // namespace fxfit
