#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/inputs/input_files.h"
#include "cli/options/options.h"
#include "fxfit/analysis/symbol_binding.h"
#include "fxfit/report/report.h"

namespace fxfit {

// What one file gave.
struct FileResult {
  std::vector<GraphResult> graphs;
  std::vector<KernelResult> kernels;
  std::vector<Program> programs;  // Judged later, since a step may span files.
  std::vector<BindableNames> bindable;
  std::optional<Skipped> skipped;
  Timings timings;
};

// Errors name the file.
FileResult check_file(const InputFile& file, const Options& options);

}  // namespace fxfit
