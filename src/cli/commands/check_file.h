#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/io/input_files.h"
#include "cli/options/options.h"
#include "fxfit/analysis/symbol_binding.h"
#include "fxfit/report/report.h"

namespace fxfit {

struct FileResult {
  std::vector<GraphResult> graphs;
  std::vector<KernelResult> kernels;
  std::vector<std::optional<std::string>> kernel_identities;
  std::vector<BindableNames> bindable;
  std::optional<std::string> skipped_because;
  Timings timings;
};

// Errors name the file.
FileResult check_file(const InputFile& file, const Options& options);

}  // namespace fxfit
