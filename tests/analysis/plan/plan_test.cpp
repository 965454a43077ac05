#include "fxfit/analysis/plan.h"

#include <gmock/gmock.h>

#include <bit>

#include "analysis/checked_graphs.h"
#include "analysis/job/job.h"

namespace fxfit::test {
namespace {

using testing::ElementsAre;

// Layers of uneven widths, each an attention and a gated MLP, traced at a batch of 1.
class RandomModel {
 public:
  explicit RandomModel(Dice& dice) : layers_(dice.between(2, 4)) {
    for (int layer = 0; layer < layers_; ++layer) {
      const std::string stack = fmt::format("layers.{}:Layer", layer);
      const std::string attention = fmt::format("{}/layers.{}.attn:SelfAttention/layers.{}.attn", stack, layer, layer);
      const std::string mlp = fmt::format("{}/layers.{}.mlp:MLP/layers.{}.mlp", stack, layer, layer);
      const int width = 128 * dice.between(1, 8);
      const Tensor query = linear(hidden_, 128 * dice.between(1, 3), attention + ".q");
      const Tensor attended = mix(linear(query, 128 * dice.between(1, 3), attention + ".o"), hidden_, stack);
      const Tensor gate = linear(attended, width, mlp + ".gate");
      const Tensor up = linear(attended, width, mlp + ".up");
      const Tensor product = mix(gate, up, mlp.substr(0, mlp.rfind('/')));
      hidden_ = mix(linear(product, 128 * dice.between(1, 3), mlp + ".down"), attended, stack);
    }
    graph = traced_at(traced_at(graph_from_text(text_ + "return " + hidden_.name), "b", 1), "s", dice.between(2, 800));
  }

  [[nodiscard]] int linears() const { return 5 * layers_; }

  Graph graph;

 private:
  struct Tensor {
    std::string name;
    int width;
  };

  Tensor linear(const Tensor& input, int width, const std::string& stack) {
    const std::string name = fmt::format("v{}", text_.size());
    text_ += fmt::format("weight w{0}: f16[{1},{2}]; {0}: f16[b,s,{1}] = aten.linear.default({3}, w{0}) @ {4}:Linear\n",
                         name, width, input.width, input.name, stack);
    return {name, width};
  }

  Tensor mix(const Tensor& a, const Tensor& b, const std::string& stack) {
    const std::string name = fmt::format("v{}", text_.size());
    text_ += fmt::format("{}: f16[b,s,{}] = test.mix.default({}, {}) @ {}\n", name, a.width, a.name, b.name, stack);
    return {name, a.width};
  }

  int layers_;
  Tensor hidden_{"x", 128};
  std::string text_ = "x: f16[b,s,128]\n";
};

// Budgets near what the model needs, so that they bind. AWQ has no mappings for these modules' names.
Settings random_settings(const Graph& graph, Dice& dice) {
  Settings settings{.calibration = dice.one_in(3) ? Calibration::kNone : Calibration::kGptq,
                    .samples = dice.between(1, 20)};
  const RunResult run = check(graph, settings).run;
  const int percent = dice.one_in(3) ? dice.between(100, 300) : dice.between(65, 110);
  settings.device = Device{run.device.allocated.at_least() * percent / 100};
  if (dice.one_in(2)) {
    const int64_t tensors = excess(run.host.total(), run.host.process).at_least();
    settings.host_memory_bytes = run.host.process.at_least() + tensors * dice.between(85, 300) / 100;
  }
  return settings;
}

bool passes_check(const Graph& graph, const Settings& settings) {
  const RunResult run = check(graph, settings).run;
  return run.device.fits == true && (!settings.host_memory_bytes || run.host.fits == true);
}

bool passes_with_finer_targets(const Graph& graph, Settings settings) {
  return std::ranges::any_of(std::vector<Names>{{"SelfAttention", "MLP"}, {"Linear"}}, [&](const Names& targets) {
    settings.targets = targets;
    return passes_check(graph, settings);
  });
}

TEST(PlanProperty, PassesCheckAndChangesNoMoreThanItMust) {
  using enum Change;
  int changed = 0;
  for (int seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const RandomModel model(dice);
    const Settings settings = random_settings(model.graph, dice);
    const PlanResult result = find_plan(model.graph, settings, {});
    EXPECT_EQ(passes_check(model.graph, result.plan.settings), result.fits);
    EXPECT_EQ(result.plan.settings.samples, settings.samples);
    EXPECT_EQ(result.plan.settings.ranks, 1);
    EXPECT_FALSE(result.plan.settings.offload_hessians);
    for (const std::optional<Plan>& offer : {result.with_older_release, result.with_more_ranks}) {
      EXPECT_TRUE(!offer || (!result.fits && passes_check(model.graph, offer->settings)));
    }
    EXPECT_EQ(result.fits && result.changes.empty(), passes_check(model.graph, settings));
    if (passes_with_finer_targets(model.graph, settings)) {
      EXPECT_TRUE(result.fits);
      EXPECT_THAT(result.changes, testing::IsSubsetOf({kTargets, kTargetsPerSubgraph}));
    }
    EXPECT_TRUE(result.sacrifices.empty() || !result.fits);
    changed += result.fits && !result.changes.empty() ? 1 : 0;
  }
  EXPECT_GT(changed, 10);
}

TEST(PlanProperty, TheLeastDeviceIsEnoughAndTheNextSmallerIsNot) {
  for (int seed = 0; seed < 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const RandomModel model(dice);
    const auto plan_for = [&](int64_t memory) {
      Settings settings{.reserve_percent = kPlanReservePercent, .calibration = static_cast<Calibration>(seed % 2)};
      settings.use_device({memory});
      return find_plan(model.graph, settings, {});
    };
    const int64_t least = plan_for(100).least_device_memory.value_or(0);
    EXPECT_TRUE(plan_for(least).fits);
    // From 1 MiB on, sizes are given to two decimals.
    EXPECT_FALSE(plan_for(least - (least < 1 << 20 ? 1 : (1 << 20) / 100 + 1)).fits);
  }
}

TEST(PlanProperty, OneMoreThanTheMaximumFails) {
  int found = 0;
  for (int seed = 0; seed < 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const RandomModel model(dice);
    Settings settings = random_settings(model.graph, dice);
    if (dice.one_in(4)) settings.residency = Residency::kWhole;
    const bool limits_samples = settings.calibration != Calibration::kNone && settings.host_memory_bytes;
    const auto quantity = static_cast<Quantity>(dice.between(0, limits_samples ? 2 : 1));
    const PlanResult result = maximize(model.graph, settings, quantity);
    Settings larger = result.plan.settings;
    EXPECT_EQ(passes_check(model.graph, larger), result.fits);
    found += result.fits ? 1 : 0;
    int64_t& value = quantity == Quantity::kSamples
                         ? larger.samples
                         : larger.shapes.at(0).sizes.at(quantity == Quantity::kBatch ? 0 : 1);
    for (int step = 0; step < 12; ++step) {
      ++value;
      EXPECT_FALSE(passes_check(model.graph, larger)) << value;
    }
  }
  EXPECT_GT(found, 50);
}

// The fewest subgraphs, then the fewest bytes across cuts; zeros if no cuts fit.
std::pair<int64_t, int64_t> brute_force_cuts(const Graph& graph, const Settings& settings) {
  const Model model(graph, settings);
  const Job job(model, bind_symbols(graph, Names{"x"}, settings).symbols, settings);
  const RunOrder& order = job.order();
  std::pair<int64_t, int64_t> best;
  for (uint32_t cuts = 0; cuts < 1U << order.targets.size(); ++cuts) {
    std::pair<int64_t, int64_t> way{std::popcount(cuts) + 1, 0};
    uint32_t begin = 0;
    std::vector<Range> subgraphs;
    for (size_t target = 0; target < order.targets.size(); ++target) {
      if ((cuts >> target & 1U) == 0) continue;
      const uint32_t end = order.targets[target].position;
      subgraphs.emplace_back(std::exchange(begin, end), end);
      way.second += job.crossing()[end].at_least();
    }
    subgraphs.emplace_back(begin, order.nodes.size());
    const bool is_better = best.first == 0 || way < best;
    if (is_better && job.passes(job.run_in_subgraphs(subgraphs, RunDetail::kVerdict).run)) best = way;
  }
  return best;
}

TEST(OptimalCutsProperty, FitAndWithoutCalibrationEqualBruteForce) {
  int with_cuts = 0;
  for (int seed = 0; seed < 120 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const RandomModel model(dice);
    Settings settings = random_settings(model.graph, dice);
    settings.cuts = Cuts::kOptimal;
    settings.offload_hessians = dice.one_in(3);
    settings.targets = model.linears() == 10 ? Names{"Linear"} : Names{"SelfAttention", "MLP"};
    const OptimalCuts cuts = check(model.graph, settings).optimal_cuts.value_or(OptimalCuts());
    for (const OptimalSubgraph& subgraph : cuts.subgraphs) {
      EXPECT_EQ(subgraph.device_bytes.fits(settings.device->memory_bytes), true);
    }
    if (!settings.calibrates()) {
      EXPECT_EQ(std::pair(std::ssize(cuts.subgraphs), cuts.crossing_bytes.at_least()),
                brute_force_cuts(model.graph, settings));
    }
    with_cuts += cuts.subgraphs.size() > 2 ? 1 : 0;
  }
  EXPECT_GT(with_cuts, 5);
}

TEST(OptimalCutsProperty, AreNoWorseThanEvenOnesUnderAnAllocator) {
  int passing = 0;
  for (int seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const RandomModel model(dice);
    Settings settings{.calibration = Calibration::kGptq};
    settings.allocator = dice.one_in(2) ? Allocator::kCaching : Allocator::kExpandable;
    settings.targets = {"SelfAttention", "MLP"};
    settings.targets_per_subgraph = dice.between(1, 3);
    settings.device = Device{check(model.graph, settings).run.device.reserved.at_least()};
    settings.cuts = Cuts::kOptimal;
    const GraphResult result = check(model.graph, settings);
    if (result.run.device.fits != true) continue;
    ++passing;
    EXPECT_THAT(result.optimal_cuts.value_or(OptimalCuts()).subgraphs.size(),
                testing::AllOf(testing::Ge(1), testing::Le(result.subgraphs.size())));
  }
  EXPECT_GT(passing, 50);
}

// Each of `count` layers is one Linear of `width` squared.
Graph row_of_linears(int count, int width) {
  std::string text = fmt::format("v0: f16[1,8,{}]\n", width);
  for (int index = 0; index < count; ++index) {
    text += fmt::format(
        "weight w{0}: f16[{2},{2}]; v{1}: f16[1,8,{2}] = aten.linear.default(v{0}, w{0}) @ layers.{0}:Linear\n", index,
        index + 1, width);
  }
  return graph_from_text(fmt::format("{}return v{}", text, count));
}

TEST(OptimalCuts, AmongVeryManyTargetsTakeFinerStepsOnlyWhereNeeded) {
  constexpr int kLinears = 2048;
  const Graph graph = row_of_linears(kLinears, 256);
  const auto longest_where_fit = [&](int64_t count) {
    Settings settings{.calibration = Calibration::kGptq};
    settings.targets = {"Linear"};
    settings.targets_per_subgraph = count;
    settings.device = Device{check(graph, settings).run.device.allocated.at_least()};
    settings.targets_per_subgraph = kLinears;
    settings.cuts = Cuts::kOptimal;
    int64_t longest = 0;
    const OptimalCuts cuts = check(graph, settings).optimal_cuts.value_or(OptimalCuts());
    for (const OptimalSubgraph& subgraph : cuts.subgraphs) longest = std::max(longest, subgraph.target_count);
    return longest;
  };
  EXPECT_EQ(longest_where_fit(103), 100);
  EXPECT_EQ(longest_where_fit(3), 3);
}

TEST(Plan, OffersTheDiskWhereWeightsFillALargeHost) {
  Settings settings{.device = Device{int64_t{80} << 30}, .calibration = Calibration::kGptq};
  settings.targets = {"Linear"};
  const PlanResult result = find_plan(row_of_linears(600, 16384), settings, {});
  EXPECT_TRUE(result.fits && result.plan.settings.weights == WeightHome::kHost);
  const Plan spare = result.runner_up.value_or(Plan());
  EXPECT_EQ(spare.settings.weights, WeightHome::kDisk);
  EXPECT_LT(spare.host_bytes.at_least(), result.plan.host_bytes.at_least() / 2);
  EXPECT_FALSE(find_plan(row_of_linears(6, 16384), settings, {}).runner_up);
}

constexpr std::string_view kSelecting = R"(weight w: f32[4,128]; x: f32[b,2,4]
  picked: f32[u,128] = test.select.default(x)
  y: f32[u,4] = aten.linear.default(picked, w) @ up:Linear)";

TEST(Plan, TellsUnknownFromNothingFits) {
  const Graph graph = traced_at(graph_from_text(kSelecting), "b", 2);
  const PlanResult unknown = find_plan(graph, {.device = Device{1 << 30}}, {});
  EXPECT_TRUE(!unknown.fits && unknown.is_unknown && !unknown.least_device_memory);
  const PlanResult too_large = find_plan(graph, {.device = Device{10}, .dims = {{"u", 7}}}, {});
  EXPECT_TRUE(!too_large.fits && !too_large.is_unknown && too_large.least_device_memory);
}

// Two equal layers of one Linear each.
Graph two_layers(int64_t batch, int64_t sequence) {
  return traced_at(traced_at(graph_from_text(R"(weight v: f16[128,128]; weight w: f16[128,128]; x: f16[b,s,128]
    a: f16[b,s,128] = aten.linear.default(x, v) @ layers.0:Layer/layers.0.up:Linear
    y: f16[b,s,128] = aten.linear.default(a, w) @ layers.1:Layer/layers.1.up:Linear
    return y)"),
                             "b", batch),
                   "s", sequence);
}

TEST(Plan, HalvesTheBatchNoFurtherThanItMust) {
  Settings settings{.calibration = Calibration::kGptq};
  settings.device = Device{check(two_layers(4, 1000), settings).run.device.allocated.at_least()};
  const PlanResult result = find_plan(two_layers(16, 1000), settings, {});
  EXPECT_THAT(result.changes, ElementsAre(Change::kBatch));
  EXPECT_EQ(result.plan.batch, 4);
}

TEST(Plan, OffersAShorterSequenceOnlyUnderAFailure) {
  Settings settings{.calibration = Calibration::kGptq};
  settings.device = Device{check(two_layers(1, 1000), settings).run.device.allocated.at_least()};
  const PlanResult result = find_plan(two_layers(1, 9000), settings, {.offloading = true, .ranks = true});
  EXPECT_FALSE(result.fits);
  EXPECT_EQ(result.plan.sequence, 9000);
  ASSERT_EQ(result.sacrifices.size(), 1);
  EXPECT_EQ(result.sacrifices[0].quantity, Quantity::kSequence);
  EXPECT_EQ(result.sacrifices[0].value, 1000);
}

TEST(Plan, PutsTheWeightsOnDiskWhereTheHostIsTooSmall) {
  const Graph graph = two_layers(1, 1);
  Settings settings{.device = Device{1 << 30}};
  settings.host_memory_bytes = check(graph, settings).run.host.total().at_least() - 1;
  const PlanResult result = find_plan(graph, settings, {});
  EXPECT_THAT(result.changes, ElementsAre(Change::kDisk));
  EXPECT_EQ(result.plan.disk_bytes, Bytes(int64_t{2} * 2 * 128 * 128));
  EXPECT_FALSE(find_plan(graph, settings, {.weights = true}).fits);
}

TEST(Plan, TakesNoChannelsForASequence) {
  const Graph graph = graph_from_text("x: f32[2,3,8,8]; y: f32[2] = test.op.default(x)");
  EXPECT_EQ(find_plan(graph, {.device = Device{1 << 30}}, {}).plan.sequence, std::nullopt);
}

TEST(Maximize, RefusesWhatCannotVaryOrHasNoLimit) {
  const Graph graph = traced_at(graph_from_text(kSelecting), "b", 2);
  const auto maximizing = [&](Calibration method, Quantity quantity) {
    return [&graph, method, quantity] {
      maximize(graph, {.device = Device{1 << 30}, .dims = {{"u", 7}}, .calibration = method}, quantity);
    };
  };
  EXPECT_EQ(refusal_from<FixedQuantity>(maximizing(Calibration::kNone, Quantity::kSequence)).value().value, 2);
  EXPECT_TRUE(refusal_from<FixedQuantity>(maximizing(Calibration::kNone, Quantity::kSamples)));
  EXPECT_TRUE(refusal_from<UnlimitedQuantity>(maximizing(Calibration::kGptq, Quantity::kSamples)));
}

}  // namespace
}  // namespace fxfit::test
