#pragma once

#include <vector>

#include "fxfit/report/report.h"

namespace fxfit {

// What to change about each job, launch and kernel that fails. The worst job's come first, the cheapest leading.
std::vector<Remedy> find_remedies(const Report& report);

}  // namespace fxfit
