#pragma once

#include "fxfit/report/report.h"
#include "fxfit/report/sink.h"

namespace fxfit {

// One page that needs no network. It holds an abridged JSON report, and draws nothing else.
void write_html_report(const Report& report, Sink& sink);

}  // namespace fxfit
