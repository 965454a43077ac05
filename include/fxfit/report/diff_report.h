#pragma once

#include "fxfit/analysis/diff.h"
#include "fxfit/report/sink.h"

namespace fxfit {

// Without the warnings, which belong on standard error.
void write_diff_text(const ReportDiff& diff, bool colour, Sink& sink);
void write_diff_json(const ReportDiff& diff, Sink& sink);
void write_diff_markdown(const ReportDiff& diff, Sink& sink);

}  // namespace fxfit
