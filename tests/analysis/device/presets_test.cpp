#include "fxfit/core/devices.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/errors.h"

namespace fxfit {
namespace {

using testing::HasSubstr;

TEST(Presets, EachIsFoundByItsNameAndCarriesItsBackend) {
  for (const Device& preset : device_presets()) {
    EXPECT_EQ(device_preset(preset.name).name, preset.name);
    EXPECT_EQ(preset.backend, preset.name.starts_with("ascend") ? Backend::kNpu : Backend::kCuda) << preset.name;
    EXPECT_EQ(preset.compute_capability >= 70, preset.backend == Backend::kCuda) << preset.name;
    EXPECT_GT(default_runtime_bytes(preset.backend), 0);
  }
  EXPECT_EQ(default_runtime_bytes(Backend::kCpu) + default_runtime_bytes(Backend::kGeneric), 0);
}

TEST(Presets, AreFoundAsUsersSpellThem) {
  EXPECT_EQ(device_preset("H100").name, "h100");
  EXPECT_EQ(device_preset("H20").name, "h20");
  EXPECT_EQ(device_preset("910B3").name, "ascend-910b3");
  EXPECT_EQ(device_preset("Ascend910B3").name, "ascend-910b3");
  EXPECT_EQ(device_preset("Ascend910_9382").name, "ascend-910-9382");
  EXPECT_EQ(device_preset("NVIDIA GeForce RTX 3090").name, "rtx-3090");
  EXPECT_EQ(device_preset("RTX A6000").name, "a6000");
}

TEST(Presets, AreNeverGuessed) {
  EXPECT_THAT(test::error_from([] { device_preset("A100"); }), HasSubstr("a100-40gb, a100-80gb"));
  EXPECT_THAT(test::error_from([] { device_preset("l40"); }), HasSubstr("not among the presets"));
  EXPECT_THAT(test::error_from([] { device_preset("nvidia"); }), HasSubstr("not among the presets"));
}

}  // namespace
}  // namespace fxfit
