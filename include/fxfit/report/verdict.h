#pragma once

#include "fxfit/report/report.h"

namespace fxfit {

// Sets the report's verdict, failures, caveats, remedies and warnings from its results and settings.
void judge(Report& report);

// The run's, then each graph's behind its path.
std::vector<std::string> all_warnings(const Report& report);

}  // namespace fxfit
