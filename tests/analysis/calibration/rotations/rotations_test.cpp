#include "analysis/calibration/modifier_runs.h"
#include "support/errors.h"

namespace fxfit::test {
namespace {

using testing::HasSubstr;

constexpr std::string_view kInBlocks = "QuIPModifier: {transform_type: hadamard, transform_block_size: 64}";

TEST(Quip, RotatesAWeightInFloat64) {
  const GraphResult result = run_modifiers(one_linear(1024, 1024), kInBlocks);
  expect_peak(result, (2 + 8 + 8) * kMebi);
  EXPECT_FALSE(result.run.runs_subgraphs);
}

TEST(Quip, BuildsAWholeMatrixFromThreeAndAHalf) {
  expect_peak(run_modifiers(one_linear(16, 2048), "QuIPModifier: {}"), 32 * kMebi / 2 * 7);
}

TEST(Quip, RotatesInputsInALaterModifiersPass) {
  const std::string modifiers = fmt::format("{}, QuantizationModifier: {{scheme: FP8}}", kInBlocks);
  // The inputs of this batch and two earlier ones, which the pipeline keeps, and two float64 copies.
  const GraphResult result = run_modifiers(one_linear(1, 64, 16384), modifiers);
  expect_peak(result, (3 * 2 + 8 + 8) * kMebi);
  EXPECT_EQ(result.run.worst.modifier, "QuantizationModifier");
}

TEST(Quip, FollowsTheConfigOfASavedRecipe) {
  const std::string graph = one_linear(1024, 1024);
  const GraphResult saved = run_modifiers(graph, R"(QuIPModifier: {transform_config: {config_groups: {v: {
    type: hadamard, head_dim: 64, precision: torch.float64, randomize: false, requires_grad: false, apply: [
      {targets: [Linear], location: input, inverse: false, ignore: [lm_head]},
      {targets: [Linear], location: weight_input, inverse: true, ignore: [lm_head]}]}}}})");
  EXPECT_EQ(saved.run.device.allocated, run_modifiers(graph, kInBlocks).run.device.allocated);
}

TEST(Quip, NamesWhatItCannotFollow) {
  const std::string graph = one_linear(64, 64);
  expect_unmodelled(run_modifiers(graph, "QuIPModifier: {learnable: true}"), "learnable");
  EXPECT_THAT(error_from([&] { run_modifiers(graph, "QuIPModifier: {rotations: [V, w]}"); }), HasSubstr("not 'w'"));
  EXPECT_THAT(error_from([&] { run_modifiers(graph, "QuIPModifier: {precision: int8}"); }), HasSubstr("floating"));
}

TEST(SpinQuant, CentresTheEmbeddingInFloat64) {
  const std::string graph = R"(weight e: f16[16384,64]; ids: i64[1,4]
    x: f16[1,4,64] = aten.embedding.default(e, ids) @ block:Block/block.embed_tokens:Embedding; return x)";
  expect_peak(run_modifiers(graph, "SpinQuantModifier: {}"), (2 + 8 + 8 + 2) * kMebi);
}

TEST(SpinQuant, RotatesOnlyWhatItsRotationsName) {
  const std::string graph = one_linear(1024, 1024, 1, "block.down_proj");
  expect_peak(run_modifiers(graph, "SpinQuantModifier: {rotations: [r4], transform_block_size: 64}"), 18 * kMebi);
  expect_peak(run_modifiers(graph, "SpinQuantModifier: {rotations: [R2]}"), 0);
}

}  // namespace
}  // namespace fxfit::test
