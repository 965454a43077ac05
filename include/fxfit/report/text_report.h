#pragma once

#include <cstdint>

#include "fxfit/report/report.h"
#include "fxfit/report/sink.h"

namespace fxfit {

// The summary takes one screen. Each other lists one analysis in full.
enum class Detail : uint8_t { kSummary, kPartition, kSchemas, kKernels };

struct TextOptions {
  bool colour = false;
  Detail detail = Detail::kSummary;
};

// Without the warnings, which belong on standard error.
void write_text_report(const Report& report, const TextOptions& options, Sink& sink);

void write_devices_text(Sink& sink);
void write_devices_json(Sink& sink);

}  // namespace fxfit
