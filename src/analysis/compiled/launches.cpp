#include "analysis/compiled/launches.h"

#include "analysis/kernels/kernel_budget.h"

namespace fxfit {
namespace {

void note_launch(KernelResult& kernel, Bytes live, const Settings& settings) {
  if (!kernel.footprint) return;
  if (kernel.launch) live = larger(live, kernel.launch->live_bytes);
  Launch& launch = kernel.launch.emplace(Launch{live, live + Bytes(kernel.footprint->peak_bytes)});
  if (!settings.device) return;
  const int64_t room = settings.device_budget().value_or(0) - settings.runtime_bytes;
  launch.fits = launch.total_bytes.fits(room);
  if (launch.fits == false && live.fits(room) != false) {
    launch.fallback_ratio = fallback_ratio(kernel.footprint->total_bytes, settings.device->memory_bytes);
  }
}

}  // namespace

Launches::Launches(std::span<KernelResult> kernels, const Settings& settings) : settings_(settings) {
  for (KernelResult& kernel : kernels) {
    if (kernel.decision != KernelDecision::kGrouped) continue;
    if (kernel.identity) {
      by_identity_[*kernel.identity] = &kernel;
    } else {
      by_name_[kernel.name].push_back(&kernel);
    }
  }
}

void Launches::note(const ProgramKernel& kernel, Bytes live) {
  if (const auto found = by_identity_.find(kernel.identity.value_or("")); found != by_identity_.end()) {
    note_launch(*found->second, live, settings_);
  }
  if (const auto found = by_name_.find(kernel.name); found != by_name_.end()) {
    for (KernelResult* result : found->second) note_launch(*result, live, settings_);
  }
}

}  // namespace fxfit
