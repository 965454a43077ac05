#pragma once

#include "fxfit/report/report.h"
#include "fxfit/report/sink.h"

namespace fxfit {

// One page that needs no network. A graph with no timeline gets no chart of live memory.
void write_html_report(const Report& report, Sink& sink);

}  // namespace fxfit
