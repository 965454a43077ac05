#include "analysis/calibration/modifier_runs.h"

namespace fxfit::test {
namespace {

constexpr std::string_view kRounding = "QuantizationModifier: {scheme: W4A16}";

GraphResult distill(std::string_view fields, std::string_view before = kRounding, int64_t ranks = 1,
                    PipelineKind pipeline = PipelineKind::kSequential) {
  Settings settings{.targets = {"Block"}};
  settings.pipeline = pipeline;
  settings.ranks = ranks;
  return run_modifiers(one_linear(1024, 1024), fmt::format("{}, QADModifier: {{{}}}", before, fields), settings);
}

TEST(Qad, HoldsTheOptimizersStateWhileItRounds) {
  // The weight and its gradient, both again in float32, two moments, and four temporaries of `fake_quantize`.
  expect_peak(distill("num_epochs: 3"), (2 * 2 + 2 * 4 + 2 * 4 + 4 * 2) * kMebi);
}

TEST(Qad, NamesWhatItCannotFollow) {
  expect_unmodelled(distill("offload_device: cuda"), "offload_device");
  expect_unmodelled(distill("", kRounding, 2), "ranks");
}

TEST(Qad, RefusesWhatUpstreamRaisesFor) {
  using testing::HasSubstr;
  using testing::ThrowsMessage;
  EXPECT_THAT([] { distill("", kRounding, 1, PipelineKind::kIndependent); },
              ThrowsMessage<Error>(HasSubstr("pipeline set to 'sequential'")));
  EXPECT_THAT([] { distill("", "WandaPruningModifier: {sparsity: 0.5}"); },
              ThrowsMessage<Error>(HasSubstr("after a modifier that quantizes")));
}

}  // namespace
}  // namespace fxfit::test
