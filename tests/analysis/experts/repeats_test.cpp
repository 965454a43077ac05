#include <gmock/gmock.h>

#include <numeric>

#include "analysis/checked_graphs.h"
#include "analysis/experts/expert_layers.h"
#include "analysis/run/model.h"
#include "fxfit/analysis/remedy.h"

namespace fxfit::test {
namespace {

Settings gptq_on(std::string_view device, Allocator allocator) {
  Settings settings{.backend = Backend::kCuda, .allocator = allocator, .calibration = Calibration::kGptq};
  settings.use_device(device_preset(device));
  return settings;
}

size_t nodes_of(const ExpertLayers& layers) {
  return Model(graph_from_text(layers.text()), {.calibration = Calibration::kGptq}).graph().main.nodes.size();
}

TEST(Repeats, TakeNoMoreNodesForMoreExperts) { EXPECT_EQ(nodes_of({.experts = 256}), nodes_of({.experts = 2})); }

TEST(Repeats, LetOneExpertBeATarget) {
  const GraphResult result = check(ExpertLayers{.layers = 2, .experts = 6}.text(),
                                   {.targets = {"layers.1.mlp.experts.4"}, .calibration = Calibration::kGptq});
  ASSERT_EQ(result.subgraphs.size(), 2);
  EXPECT_THAT(names(result, result.subgraphs[1].targets), testing::ElementsAre("layers.1.mlp.experts.4"));
}

TEST(Repeats, AreCalledInEveryCopy) {
  const GraphResult result =
      check(ExpertLayers{.experts = 3}.text(),
            {.targets = {R"(re:.*experts\.0$)", R"(re:.*experts\.[12]$)"}, .calibration = Calibration::kGptq});
  EXPECT_EQ(result.subgraphs.size(), 4);
  EXPECT_THAT(found<UncalledTarget>(result.findings), testing::IsEmpty());
}

// A timeline plays every expert of every layer, in each batch. Some 3,700 experts make a run brief.
TEST(RepeatProperty, WhatABriefRunLeavesOutSetsNoPeak) {
  for (int seed = 0; seed < 12 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const int count = dice.between(2, 7);
    const ExpertLayers layers{.layers = count,
                              .experts = dice.between(3700, 3800) / count,
                              .width = 128 * dice.between(1, 7),
                              .tokens = dice.between(20, 3000)};
    Settings settings = gptq_on("t4", Allocator::kNone);
    settings.targets = dice.one_in(2) ? Names{"Layer"} : Names{"Attention", "ExpertMLP"};
    settings.targets_per_subgraph = dice.between(1, 3);
    settings.calibrates_all_experts = !dice.one_in(3);
    settings.samples = dice.between(1, 9);
    if (dice.one_in(3)) settings.ignore = {R"(re:.*experts\.[^3])"};
    settings.offload_hessians = dice.one_in(4);
    settings.timeline = true;
    const GraphResult result = check(layers.text(), settings);
    std::vector<Bytes> peaks(result.subgraphs.size());
    Bytes host;
    for (const Moment& moment : result.run.timeline) {
      host = larger(host, std::reduce(moment.host.begin(), moment.host.end()));
      if (moment.subgraph) peaks.at(*moment.subgraph) = larger(peaks.at(*moment.subgraph), moment.device.total());
    }
    for (size_t index = 0; index < peaks.size(); ++index) {
      EXPECT_EQ(result.subgraphs[index].device.total(), peaks[index]) << index;
    }
    EXPECT_EQ(result.run.host.total(), host);
  }
}

// The shallow model has few enough nodes to be replayed whole, and the deep one starts with the same layers.
TEST(Repeats, ThatAreSkippedGetRoomForTheWorstOfTheirLayers) {
  for (const Allocator allocator : {Allocator::kCaching, Allocator::kExpandable}) {
    for (const int tokens : {512, 2000, 4096}) {
      SCOPED_TRACE(tokens);
      ExpertLayers layers{.layers = 12, .experts = 128, .hidden = 2048, .width = 768, .tokens = tokens};
      const Bytes shallow = check(layers.text(), gptq_on("t4", allocator)).run.device.reserved;
      layers.layers = 48;
      const Bytes deep = check(layers.text(), gptq_on("t4", allocator)).run.device.reserved;
      ASSERT_TRUE(shallow.known() && deep.known());
      EXPECT_GE(deep.at_least(), shallow.at_least());
    }
  }
}

TEST(Repeats, GetNoRoomForHolesWhereOnlySmallBlocksStay) {
  const ExpertLayers layers{.layers = 40, .experts = 96, .hidden = 1024, .width = 384};
  const DeviceNeed need = check(layers.text(), gptq_on("t4", Allocator::kExpandable)).run.device;
  ASSERT_TRUE(need.reserved.known());
  EXPECT_LT(need.reserved.at_least(), need.allocated.at_least() / 4 * 5);
}

TEST(Remedies, PairALargerDeviceWithExpandableSegmentsWhereGapsGrowWithIt) {
  const ExpertLayers layers{.layers = 16, .experts = 256, .hidden = 7168, .width = 2048, .tokens = 2048};
  Settings settings = gptq_on("h100", Allocator::kCaching);
  Inputs inputs;
  GraphCheck& graph =
      *inputs.graphs.emplace_back(std::make_unique<GraphCheck>(graph_from_text(layers.text()), settings));
  graph.partition();
  graph.measure_memory();
  Results results;
  results.graphs.push_back(graph.take_result());
  results.graphs.back().path = "model.pt2";

  const Remedy remedy = find_remedies(inputs, results, settings).back();
  const auto is = [](RemedyKind kind) { return testing::Field(&Adjustment::kind, kind); };
  EXPECT_THAT(remedy.adjustments,
              testing::ElementsAre(is(RemedyKind::kExpandableSegments), is(RemedyKind::kLargerDevice)));
  settings = remedy.tried.value_or(settings);
  EXPECT_LE(settings.device_budget(), device_preset("b200").memory_bytes);
  EXPECT_EQ(check(layers.text(), settings).run.device.fits, true);
}

}  // namespace
}  // namespace fxfit::test
