#include "analysis/device/verdict.h"

#include <algorithm>

namespace fxfit {

DeviceNeed judge_device(const DeviceRecording& recording, Bytes allocated_peak, const Settings& settings) {
  return {allocated_peak, allocated_peak, fits_device(recording, allocated_peak, settings)};
}

std::optional<bool> fits_device(const DeviceRecording& /*recording*/, Bytes allocated_peak, const Settings& settings) {
  const std::optional<int64_t> budget = settings.device_budget();
  return budget ? allocated_peak.fits(std::max<int64_t>(*budget - settings.runtime_bytes, 0)) : std::nullopt;
}

}  // namespace fxfit
