#include "analysis/remedies/rechecker.h"

#include <algorithm>

#include "analysis/plan/trials.h"
#include "fxfit/analysis/guard.h"

namespace fxfit {
namespace {

// No setting makes it pass `--fail-on-fallback`.
bool is_past_mending(const KernelResult& kernel) {
  return kernel.may_fall_back() && kernel.reason != FallbackReason::kOverBudget;
}

}  // namespace

bool can_be_mended(const JobResult& job, const Settings& settings) {
  return (!settings.device || job.run.device.allocated.known()) &&
         (!job.fails_host(settings) || job.run.host.total().known());
}

Rechecker::Rechecker(const Inputs& inputs, const Results& results, const Settings& settings)
    : inputs_(inputs), results_(results) {
  for (const JobResult* job : results.jobs()) is_partial_ = is_partial_ || !can_be_mended(*job, settings);
  is_partial_ = is_partial_ || (settings.fail_on_fallback && std::ranges::any_of(results.kernels, is_past_mending));
  for (size_t index = 0; index < inputs.graphs.size(); ++index) {
    if (!can_be_mended(results.graphs[index], settings)) continue;
    checks_.emplace_back(
        [&graph = *inputs.graphs[index]](const Settings& other) { return graph.trials().under(other).passes(); });
  }
  for (size_t index = 0; index < inputs.recordings.size(); ++index) {
    if (!can_be_mended(results.recordings[index], settings)) continue;
    checks_.emplace_back([&recording = inputs.recordings[index]](const Settings& other) {
      return !check_recording(recording, other).fails(other);
    });
  }
  checks_.emplace_back([this](const Settings& other) { return compiled_code_passes(other); });
}

bool Rechecker::passes(const Settings& settings) {
  Settings verdict_only = settings;
  verdict_only.timeline = false;
  const auto failing = std::ranges::find_if(checks_, [&](const auto& check) {
    try {
      return !check(verdict_only);
    } catch (const Error&) {  // The settings do not suit some input.
      return true;
    }
  });
  if (failing == checks_.end()) return true;
  std::rotate(checks_.begin(), failing, failing + 1);
  return false;
}

bool Rechecker::compiled_code_passes(const Settings& settings) const {
  if (!settings.device || (inputs_.programs.empty() && !settings.fail_on_fallback)) return true;
  std::vector<KernelResult> kernels;
  kernels.reserve(inputs_.kernels.size());
  for (size_t index = 0; index < inputs_.kernels.size(); ++index) {
    const KernelResult& kernel = kernels.emplace_back(judge_kernel(inputs_.kernels[index], settings));
    const bool counts = settings.fail_on_fallback && !is_past_mending(results_.kernels[index]);
    if (counts && kernel.may_fall_back()) return false;
  }
  const std::vector<ProgramResult> programs = check_programs(inputs_.programs, settings, kernels);
  for (size_t index = 0; index < programs.size(); ++index) {
    if (can_be_mended(results_.programs[index], settings) && programs[index].fails(settings)) return false;
  }
  return is_partial_ || std::ranges::all_of(kernels, [](const KernelResult& kernel) {
           return !kernel.launch || kernel.launch->fits == true;
         });
}

}  // namespace fxfit
