#pragma once

#include "fxfit/report/report.h"

namespace fxfit {

// Sets the report's verdict, failures and warnings from its results and settings.
void judge(Report& report);

}  // namespace fxfit
