#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/analysis/graph_result.h"
#include "fxfit/analysis/kernel_result.h"
#include "fxfit/analysis/settings.h"

namespace fxfit {

inline constexpr int kReportVersion = 1;

enum class Verdict : uint8_t { kPass, kFail, kUnjudged };
constexpr std::array<std::string_view, 3> spellings(Verdict) { return {"pass", "fail", "unjudged"}; }

struct Failure {
  std::string path;
  std::string subject;  // "subgraph 4 (model.layers.3)", "whole model", "host", "kernel triton_poi_fused_0".
  std::string message;
};

// Milliseconds. Each phase is summed over the files, so with several jobs the phases can exceed the total.
struct Timings {
  double load = 0;
  double partition = 0;
  double memory = 0;
  double schemas = 0;
  double kernels = 0;
  double total = 0;
};

// The result of one run over all its inputs.
struct Report {
  Settings settings;
  std::vector<GraphResult> graphs;
  std::vector<KernelResult> kernels;
  int64_t skipped_files = 0;      // In folders, and not a kind that fxfit reads.
  int64_t duplicate_kernels = 0;  // Found again, and counted once.
  Timings timings;

  Verdict verdict = Verdict::kUnjudged;
  std::vector<Failure> failures;
  std::vector<std::string> warnings;  // About the run as a whole; a graph has its own.
};

}  // namespace fxfit
