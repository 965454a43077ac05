#pragma once

#include "fxfit/report/report.h"
#include "fxfit/report/sink.h"

namespace fxfit {

// A test case for each run, subgraph, program and kernel. It has a failed one exactly when the verdict is a failure.
void write_junit_report(const Report& report, Sink& sink);

}  // namespace fxfit
