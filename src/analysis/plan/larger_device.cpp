#include "analysis/plan/larger_device.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "fxfit/core/monotone_search.h"

namespace fxfit {
namespace {

constexpr int64_t kLargestMemory = int64_t{1} << 60;
constexpr int64_t kLargeDevice = int64_t{32} << 30;

// What a size is printed in, with two decimals. Small sizes are printed in bytes.
int64_t unit_for(int64_t bytes) {
  for (const int power : {40, 30, 20}) {
    if (bytes >= int64_t{1} << power) return int64_t{1} << power;
  }
  return 100;
}

}  // namespace

std::optional<int64_t> least_size(int64_t guess, absl::FunctionRef<bool(int64_t)> passes, Reach reach) {
  if (guess >= kLargestMemory) return std::nullopt;
  const int64_t unit = unit_for(guess);
  const auto bytes = [&](int64_t hundredths) { return hundredths / 100 * unit + hundredths % 100 * unit / 100; };
  const auto fails = [&](int64_t hundredths) { return !passes(bytes(hundredths)); };
  const int64_t first = guess / unit * 100 + ceil_div(guess % unit * 100, unit);
  if (!fails(first)) return bytes(first);
  int64_t failing = first;
  int64_t passing = std::min(first + first / 4 + 1, kLargestMemory / unit * 100);
  if (fails(passing)) {
    failing = std::exchange(passing, kLargestMemory / unit * 100);
    if (reach == Reach::kQuarter || fails(passing)) return std::nullopt;
  }
  // The need grows with the device. On one this large each trial is long, so the answer is only within a quarter.
  const int64_t step = guess >= kLargeDevice ? first / 4 + 1 : 1;
  const auto fails_after = [&](int64_t steps) { return fails(failing + steps * step); };
  const int64_t steps = last_passing(0, (passing - failing - 1) / step, 1 + first / 64 / step, fails_after) + 1;
  return bytes(std::min(failing + steps * step, passing));
}

LargerDevice find_larger_device(const Settings& settings, Bytes reserved,
                                absl::FunctionRef<bool(const Settings&)> passes, Reach reach) {
  const int64_t present = settings.device ? settings.device->memory_bytes : 0;
  const auto on = [&](Device device) {
    Settings trial = settings;
    trial.use_device(std::move(device));
    return trial;
  };
  const auto passes_on = [&](Device device) { return passes(on(std::move(device))); };
  const auto is_too_small = [&](int64_t bytes) { return on({bytes}).allocator_room() < reserved.at_least(); };
  if (present >= kLargestMemory) return {};
  const int64_t least = last_passing(present, kLargestMemory, reserved.at_least(), is_too_small) + 1;

  int64_t too_small = least - 1;
  const auto passes_with = [&](int64_t bytes) {
    const bool is_enough = passes_on({.memory_bytes = bytes});
    if (!is_enough) too_small = std::max(too_small, bytes);
    return is_enough;
  };
  LargerDevice found{least_size(least, passes_with, reach)};
  if (!found.memory_bytes) return found;
  std::vector<Device> presets = device_presets();
  std::ranges::stable_sort(presets, {}, &Device::memory_bytes);
  for (const Device& preset : presets) {
    if (preset.memory_bytes <= too_small || preset.backend != settings.backend || !passes_on(preset)) continue;
    found = {std::min(*found.memory_bytes, preset.memory_bytes), preset};
    break;
  }
  return found;
}

}  // namespace fxfit
