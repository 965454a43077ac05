#include "analysis/kernels/kernel_budget.h"

#include <fmt/format.h>

#include <optional>

#include "fxfit/core/checked.h"

namespace fxfit {
namespace {

// Only these devices run torch_npu.
constexpr std::string_view kAscend = "ascend-";

// The least number in [1, high] that passes a test which all larger ones pass too.
template <class Passes>
std::optional<int64_t> least_passing(int64_t high, Passes passes) {
  if (!passes(high)) return std::nullopt;
  for (int64_t low = 1; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    if (passes(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return high;
}

// To three significant digits. Empty if even the whole device is too small.
std::optional<double> smallest_ratio(int64_t footprint_bytes, int64_t memory_bytes) {
  constexpr int64_t kSteps = 1000;
  const auto passes = [&](double ratio) { return benchmark_budget(memory_bytes, ratio) >= footprint_bytes; };
  // Each power of ten here is exact, so a quotient is the very double that its decimal text parses to.
  double scale = kSteps;
  while (passes(kSteps / (scale * 10))) scale *= 10;
  const auto steps = least_passing(kSteps, [&](int64_t count) { return passes(static_cast<double>(count) / scale); });
  return steps ? std::optional(static_cast<double>(*steps) / scale) : std::nullopt;
}

std::optional<int64_t> smallest_memory(int64_t footprint_bytes, double ratio) {
  constexpr int64_t kLargestMemory = int64_t{1} << 62;
  return least_passing(kLargestMemory,
                       [&](int64_t bytes) { return benchmark_budget(bytes, ratio) >= footprint_bytes; });
}

std::string size_rounded_up(int64_t bytes) {
  for (const auto& [name, unit] : {std::pair("TiB", 1LL << 40), {"GiB", 1LL << 30}, {"MiB", 1LL << 20}}) {
    if (bytes < unit) continue;
    const int64_t hundredths = bytes / unit * 100 + ceil_div(bytes % unit * 100, unit);
    return fmt::format("{}.{:02} {}", hundredths / 100, hundredths % 100, name);
  }
  return fmt::format("{} B", bytes);
}

// Empty if no device could do.
std::string device_advice(int64_t footprint_bytes, double ratio, bool needs_larger_device) {
  const std::optional<int64_t> memory = smallest_memory(footprint_bytes, ratio);
  if (!memory) return {};
  const std::string advice = fmt::format("{} of device memory", size_rounded_up(*memory));
  if (const auto preset = smallest_preset(*memory, kAscend)) return fmt::format("{} ({})", advice, preset->name);
  if (const auto preset = needs_larger_device ? smallest_preset(footprint_bytes, kAscend) : std::nullopt) {
    return fmt::format("{}, or on {} with --benchmark-memory-ratio {}", advice, preset->name,
                       smallest_ratio(footprint_bytes, preset->memory_bytes).value_or(1));
  }
  return advice + " (more than any Ascend preset)";
}

}  // namespace

int64_t benchmark_budget(int64_t memory_bytes, double ratio) {
  const double budget = static_cast<double>(memory_bytes) * ratio;
  return budget < 0x1p63 ? static_cast<int64_t>(budget) : INT64_MAX;
}

std::string budget_advice(int64_t footprint_bytes, const Device& device, double ratio) {
  const std::optional<double> new_ratio = smallest_ratio(footprint_bytes, device.memory_bytes);
  const std::string new_device = device_advice(footprint_bytes, ratio, !new_ratio);
  if (new_ratio) {
    return fmt::format("it stays grouped with --benchmark-memory-ratio {}{}{}", *new_ratio,
                       new_device.empty() ? "" : ", or with ", new_device);
  }
  return fmt::format("no ratio up to 1 is enough on this device{}{}",
                     new_device.empty() ? "" : "; it stays grouped with ", new_device);
}

}  // namespace fxfit
