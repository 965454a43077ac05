#pragma once

#include <vector>

#include "fxfit/analysis/diff.h"
#include "fxfit/report/failure.h"
#include "fxfit/report/json_writer.h"

namespace fxfit {

// The members that `fxfit diff` and a report's `baseline` share.
void write_diff_members(const ReportDiff& diff, JsonWriter& json);

// The member `failures`.
void write_failures(const std::vector<Failure>& failures, JsonWriter& json);

}  // namespace fxfit
