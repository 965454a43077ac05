#include <gmock/gmock.h>

#include "analysis/checked_graphs.h"
#include "analysis/experts/expert_layers.h"
#include "analysis/plan/target_choices.h"
#include "analysis/plan/trials.h"

namespace fxfit::test {
namespace {

using testing::Contains;

std::string layers_with(const std::string& block_class) {
  return ExpertLayers{.layers = 2, .block_class = block_class}.text();
}

Settings cutting_at(Names targets) {
  return {.device = Device{int64_t{1} << 40}, .targets = std::move(targets), .calibration = Calibration::kGptq};
}

TEST(HiddenExperts, NeverFit) {
  for (const char* target : {"ExpertMLP", "Experts", "re:.*down_proj", "Gather"}) {
    SCOPED_TRACE(target);
    const Settings settings = cutting_at({"Attention", target});
    EXPECT_EQ(check(layers_with("Qwen3MoeSparseMoeBlock"), settings).run.device.fits, true);
    const GraphResult hidden = check(layers_with("GlmMoeDsaMoE"), settings);
    EXPECT_EQ(hidden.run.device.fits, std::nullopt);
    EXPECT_THAT(found<HiddenExperts>(hidden.findings),
                testing::ElementsAre(testing::Field(&HiddenExperts::block, "GlmMoeDsaMoE")));
  }
}

TEST(HiddenExperts, AreSeenWhereTheirBlockIsInATarget) {
  for (const char* outer : {"Layer", "GlmMoeDsaMoE"}) {
    EXPECT_EQ(check(layers_with("GlmMoeDsaMoE"), cutting_at({outer, "ExpertMLP"})).run.device.fits, true) << outer;
  }
}

TEST(HiddenExperts, AreNotAdvisedAsTargets) {
  const auto choices = [](const std::string& block_class) {
    return target_choices(Trials(graph_from_text(layers_with(block_class)), cutting_at({})).given());
  };
  EXPECT_THAT(choices("Qwen3MoeSparseMoeBlock"), Contains(Contains("ExpertMLP")));
  EXPECT_THAT(choices("DeepseekV3MoE"), testing::ElementsAre(Names{"Layer"}, Names{"Attention", "DeepseekV3MoE"}));
}

}  // namespace
}  // namespace fxfit::test
