#pragma once

#include <string>

#include "fxfit/report/report.h"

namespace fxfit {

// What was judged and against what, with whatever qualifies a pass; or how to get a verdict.
std::string verdict_sentence(const Report& report);

}  // namespace fxfit
