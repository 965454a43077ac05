#pragma once

#include <string>
#include <vector>

#include "fxfit/analysis/diff.h"
#include "fxfit/report/failure.h"
#include "fxfit/report/sink.h"

namespace fxfit {

// What the limit on growth came to, for the verdict's line.
std::string growth_clause(const ReportDiff& diff);
std::vector<Failure> diff_failures(const ReportDiff& diff);
std::vector<std::string> diff_warnings(const ReportDiff& diff);

// Without the warnings, which belong on standard error.
void write_diff_text(const ReportDiff& diff, bool colour, Sink& sink);
void write_diff_json(const ReportDiff& diff, Sink& sink);
void write_diff_markdown(const ReportDiff& diff, Sink& sink);

}  // namespace fxfit
