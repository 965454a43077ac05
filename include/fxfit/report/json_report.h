#pragma once

#include "fxfit/report/json_writer.h"
#include "fxfit/report/report.h"
#include "fxfit/report/sink.h"

namespace fxfit {

// docs/report.md lists the keys.
void write_json_report(const Report& report, Sink& sink);

// One object, as the report's `settings`.
void write_settings(const Settings& settings, JsonWriter& json);

}  // namespace fxfit
