#include "analysis/plan/larger_device.h"

#include <gtest/gtest.h>

namespace fxfit {
namespace {

TEST(LargerDevice, NeverAsksForMoreThanThePresetThatItNames) {
  constexpr int64_t kGiB = int64_t{1} << 30;
  Settings settings{.backend = Backend::kCuda};
  settings.use_device(device_preset("h100"));
  // The need grows with the device, so the search takes steps that go past an H200.
  const auto passes = [](const Settings& trial) { return trial.device.value_or(Device()).memory_bytes >= 138 * kGiB; };
  const LargerDevice found = find_larger_device(settings, Bytes(130 * kGiB), passes);
  EXPECT_EQ(found.preset.value_or(Device()).name, "h200");
  EXPECT_EQ(found.memory_bytes, device_preset("h200").memory_bytes);
}

TEST(LargerDevice, GivesUpPastAQuarterOnlyIfAskedTo) {
  constexpr int64_t kMiB = int64_t{1} << 20;
  const auto from = [](int64_t least) { return [least](int64_t bytes) { return bytes >= least; }; };
  EXPECT_EQ(least_size(400 * kMiB, from(499 * kMiB), Reach::kQuarter), 499 * kMiB);
  EXPECT_EQ(least_size(400 * kMiB, from(501 * kMiB), Reach::kQuarter), std::nullopt);
  EXPECT_EQ(least_size(400 * kMiB, from(501 * kMiB), Reach::kAny), 501 * kMiB);
  EXPECT_EQ(least_size(400 * kMiB, from(INT64_MAX), Reach::kAny), std::nullopt);
}

}  // namespace
}  // namespace fxfit
