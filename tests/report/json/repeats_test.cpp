#include <gmock/gmock.h>

#include <array>
#include <nlohmann/json.hpp>

#include "analysis/checked_graphs.h"
#include "analysis/experts/expert_layers.h"
#include "analysis/run/model.h"
#include "fxfit/model/recipe.h"
#include "fxfit/report/json_report.h"
#include "report/sample_reports.h"

namespace fxfit::test {
namespace {

RecipeValue modifier(const std::string& name, const std::vector<std::pair<std::string, std::string>>& fields) {
  RecipeValue entry{RecipeValue::Kind::kMap, name};
  for (const auto& [key, text] : fields) entry.items.push_back({RecipeValue::Kind::kScalar, key, text});
  return entry;
}

void draw_method(Dice& dice, Settings& settings) {
  const std::array others = {
      modifier("QuantizationModifier", {{"scheme", "NVFP4"}}),
      modifier("GPTQModifier", {{"scheme", "FP8"}, {"ignore", "re:.*experts\\.[01]\\."}}),
      modifier("REAPPruningModifier", {{"sparsity", "0.25"}}),
      modifier("AutoRoundModifier", {{"scheme", "W4A16"}}),
      modifier("AutoRoundModifier", {{"scheme", "W4A16"}, {"iters", "0"}}),
  };
  if (dice.one_in(2)) {
    settings.calibration = dice.one_in(4) ? Calibration::kSparseGpt : Calibration::kGptq;
    settings.offload_hessians = settings.calibration == Calibration::kGptq && dice.one_in(4);
    return;
  }
  Recipe recipe;
  recipe.modifiers = {others[static_cast<size_t>(dice.between(0, std::ssize(others) - 1))]};
  settings.recipe = std::make_shared<Recipe>(std::move(recipe));
}

Settings draw_settings(Dice& dice) {
  Settings settings{.backend = Backend::kCuda, .allocator = static_cast<Allocator>(dice.between(0, 2))};
  settings.use_device({int64_t{dice.between(20, 400)} << 20});
  settings.targets = dice.one_in(2) ? Names{"Layer"} : Names{"Attention", "ExpertMLP"};
  settings.targets_per_subgraph = dice.one_in(2) ? 1 : dice.between(2, 5);
  settings.cuts = dice.one_in(5) ? Cuts::kOptimal : Cuts::kEven;
  settings.pipeline = dice.one_in(8) ? PipelineKind::kBasic : PipelineKind::kIndependent;
  settings.calibrates_all_experts = !dice.one_in(3);
  settings.ranks = dice.one_in(4) ? 2 : 1;
  settings.weights = static_cast<WeightHome>(dice.between(0, 2));
  settings.samples = dice.between(1, 9);
  settings.timeline = dice.one_in(4);
  draw_method(dice, settings);
  return settings;
}

nlohmann::json report_of(const std::string& text, const Settings& settings) {
  Report report;
  report.settings = settings;
  report.graphs.push_back(check(text, settings));
  report.graphs.back().patterns.clear();
  return nlohmann::json::parse(written_by([&](Sink& sink) { write_json_report(report, sink); }));
}

TEST(RepeatProperty, ExpertsThatAreWrittenOutGiveTheSameReport) {
  for (int seed = 0; seed < 120 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const ExpertLayers layers{.layers = dice.between(1, 6),
                              .experts = dice.between(2, 13),
                              .hidden = 256 * dice.between(1, 3),
                              .width = 128 * dice.between(1, 7),
                              .tokens = dice.between(20, 900),
                              .has_gate = !dice.one_in(4),
                              .is_given_copies = dice.one_in(4)};
    const std::string text = layers.text();
    const Settings repeated = draw_settings(dice);
    // A target inside another makes no cut, but this one tells the experts apart.
    Settings written_out = repeated;
    written_out.targets.emplace_back(R"(re:.*experts\.1\.up_proj)");
    ASSERT_EQ(Model(graph_from_text(text), repeated).graph().repeats.size(), layers.layers);
    ASSERT_TRUE(Model(graph_from_text(text), written_out).graph().repeats.empty());

    const nlohmann::json changes = nlohmann::json::diff(report_of(text, written_out), report_of(text, repeated));
    EXPECT_TRUE(changes.empty()) << changes.dump().substr(0, 2000);
  }
}

}  // namespace
}  // namespace fxfit::test
