#pragma once

#include "fxfit/report/report.h"
#include "fxfit/report/sink.h"

namespace fxfit {

// The summary for a job's page or a review comment, within GitHub's limit for one.
void write_markdown_report(const Report& report, Sink& sink);

}  // namespace fxfit
