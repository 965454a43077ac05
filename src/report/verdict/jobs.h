#pragma once

#include <string>
#include <vector>

#include "fxfit/report/report.h"

namespace fxfit {

// What gets a verdict of its own: a graph's run, a compiled program, or a training step.
struct JobView {
  std::string path;
  std::string title;
  const DeviceNeed* device = nullptr;
  const Stretch* worst = nullptr;
  const GraphResult* graph = nullptr;  // One of these two is set.
  const ProgramResult* program = nullptr;
  bool fails_device = false;
  bool fails_host = false;

  [[nodiscard]] bool fails() const { return fails_device || fails_host; }
};

// Those that fail come first, then the largest.
std::vector<JobView> jobs_by_need(const Report& report);

}  // namespace fxfit
