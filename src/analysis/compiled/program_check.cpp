#include "fxfit/analysis/program_check.h"

namespace fxfit {

std::vector<ProgramResult> check_programs(std::span<const Program> programs, const Settings& /*settings*/,
                                          bool /*with_timeline*/, std::span<KernelResult> /*kernels*/) {
  return std::vector<ProgramResult>(programs.size());
}

}  // namespace fxfit
