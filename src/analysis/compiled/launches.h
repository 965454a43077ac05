#pragma once

#include <span>
#include <vector>

#include "fxfit/analysis/kernel_result.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/core/text_map.h"
#include "fxfit/model/program.h"

namespace fxfit {

// Gives grouped kernels their first launch, at which torch_npu's _build_grouped_benchmark_entries allocates the
// benchmarks. Any of a kernel's programs may be the first to run, so the fullest one counts.
class Launches {
 public:
  Launches(std::span<KernelResult> kernels, const Settings& settings);

  void note(const ProgramKernel& kernel, Bytes live);

 private:
  const Settings& settings_;
  ViewMap<KernelResult*> by_identity_;
  ViewMap<std::vector<KernelResult*>> by_name_;  // Captured metadata has no source to be known by.
};

}  // namespace fxfit
