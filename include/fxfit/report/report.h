#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/analysis/diff.h"
#include "fxfit/analysis/graph_result.h"
#include "fxfit/analysis/kernel_result.h"
#include "fxfit/analysis/program_result.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/report/failure.h"

namespace fxfit {

enum class Verdict : uint8_t { kPass, kFail, kUnjudged };
constexpr std::array<std::string_view, 3> spellings(Verdict) { return {"pass", "fail", "unjudged"}; }

// Milliseconds. Each phase is summed over the files, so with several jobs the phases can exceed the total.
struct Timings {
  double load = 0;
  double partition = 0;
  double memory = 0;
  double schemas = 0;
  double kernels = 0;
  double total = 0;
};

// Something that the figures leave out. It qualifies a pass, and fails a strict check.
struct Caveat {
  std::string path;
  std::string brief;
  std::string message;
};

enum class RemedyKind : uint8_t {
  kExpandableSegments,
  kNoPadding,
  kSequential,
  kSmallerBatch,
  kFinerCuts,
  kLargerDevice,
  kDiskOffload,
  kFewerSamples,
  kLargerHost,
  kLowerRatio,
  kHigherRatio
};
constexpr std::array<std::string_view, 11> spellings(RemedyKind) {
  return {"expandable_segments", "no_padding",    "sequential",  "smaller_batch", "finer_cuts",  "larger_device",
          "disk_offload",        "fewer_samples", "larger_host", "lower_ratio",   "higher_ratio"};
}

// What to change about something that does not fit.
struct Remedy {
  std::string path;
  RemedyKind kind = RemedyKind::kLargerDevice;
  std::string message;
};

// The result of one run over all its inputs.
struct Report {
  Settings settings;
  std::vector<GraphResult> graphs;
  std::vector<ProgramResult> programs;
  std::vector<KernelResult> kernels;
  Findings findings;              // About the inputs as a whole; a graph has its own.
  int64_t skipped_files = 0;      // In folders, and not a kind that fxfit reads.
  int64_t duplicate_kernels = 0;  // Found again, and counted once.
  Timings timings;

  Verdict verdict = Verdict::kUnjudged;
  std::vector<Failure> failures;
  std::vector<Caveat> caveats;
  std::vector<Remedy> remedies;
  std::vector<std::string> warnings;   // About the run as a whole; a graph has its own.
  std::optional<ReportDiff> baseline;  // Its failures and warnings are among the report's own.
};

}  // namespace fxfit
