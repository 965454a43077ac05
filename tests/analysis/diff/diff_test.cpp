#include "fxfit/analysis/diff.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

namespace fxfit::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

StoredSubgraph subgraph(std::vector<std::string> targets, int64_t need) {
  return {.targets = std::move(targets), .device_bytes = Bytes(need)};
}

StoredGraph graph(std::string path, std::vector<StoredSubgraph> subgraphs) {
  return {.path = std::move(path), .subgraphs = std::move(subgraphs)};
}

StoredKernel kernel(std::string name, int64_t footprint, std::string path = "kernels.json") {
  return {std::move(name), std::move(path), "grouped", "", Bytes(footprint)};
}

constexpr GrowthLimit kLimit{.percent = 5};

std::string label(const Subject& subject) {
  return std::string(spellings(subject.kind)[static_cast<size_t>(subject.kind)]) + ":" + subject.name;
}

// The subjects that grew past the limit.
std::vector<std::string> grown(const StoredReport& old, const StoredReport& now) {
  std::vector<std::string> subjects;
  for (const MemoryChange& change : diff_reports(old, now, kLimit).memory) {
    if (change.over_limit) subjects.push_back(label(change.subject));
  }
  return subjects;
}

std::vector<Gap::Cause> gaps(const StoredReport& old, const StoredReport& now) {
  const ReportDiff diff = diff_reports(old, now, kLimit);
  EXPECT_TRUE(diff.gaps.empty() || !diff.passes());
  EXPECT_TRUE(diff_reports(old, now, std::nullopt).passes());
  std::vector<Gap::Cause> causes;
  std::ranges::transform(diff.gaps, std::back_inserter(causes), &Gap::cause);
  return causes;
}

TEST(GrowthLimit, PassesGrowthEqualToIt) {
  for (const GrowthLimit& limit : {GrowthLimit{.percent = 0.3}, GrowthLimit{.bytes = 3}}) {
    EXPECT_FALSE(limit.is_exceeded(Bytes(1000), Bytes(1003)));
    EXPECT_TRUE(limit.is_exceeded(Bytes(1000), Bytes(1004)));
  }
}

TEST(GrowthLimit, IsExceededFromNothingAndByAnUnknown) {
  const GrowthLimit limit{.percent = 500};
  EXPECT_TRUE(limit.is_exceeded(Bytes(0), Bytes(1)));
  EXPECT_TRUE(limit.is_exceeded(Bytes(10), Bytes::unknown(1)));
  EXPECT_FALSE(limit.is_exceeded(Bytes::unknown(), Bytes(10)));
}

TEST(Diff, FindsNothingInAnotherOrderOrFolder) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 50; ++trial) {
    StoredReport old;
    for (int index = 0; index < 8; ++index) {
      old.kernels.push_back(kernel("k" + std::to_string(random() % 3), static_cast<int64_t>(random() % 100)));
      old.graphs.push_back(graph(std::to_string(index) + "/model.pt2", {subgraph({"a"}, index)}));
    }
    StoredReport now = old;
    std::ranges::shuffle(now.kernels, random);
    std::ranges::shuffle(now.graphs, random);
    for (StoredGraph& moved : now.graphs) moved.path.insert(0, "elsewhere/");
    const ReportDiff diff = diff_reports(old, now, GrowthLimit());
    EXPECT_EQ(diff.memory.size() + diff.states.size() + diff.gaps.size() + diff.mismatches.size(), 0U);
  }
}

TEST(Diff, PairsSubgraphsByTargetAndPutsTheLargestChangeFirst) {
  EXPECT_THAT(grown({.graphs = {graph("m", {subgraph({"a"}, 100), subgraph({"b"}, 900), subgraph({"c"}, 10)})}},
                    {.graphs = {graph("m", {subgraph({"c"}, 20), subgraph({"b"}, 900), subgraph({"a"}, 200)})}}),
              ElementsAre("subgraph:a", "subgraph:c"));
}

TEST(Diff, SeesGrowthThroughOtherCuts) {
  const StoredReport old{.graphs = {graph("m", {subgraph({"a"}, 100), subgraph({"b"}, 100)})}};
  EXPECT_THAT(grown(old, {.graphs = {graph("m", {subgraph({"a", "b"}, 150)})}}), ElementsAre("subgraph:a"));
  EXPECT_THAT(grown(old, {.graphs = {graph("m", {subgraph({"other"}, 150)})}}), ElementsAre("model:"));
  EXPECT_THAT(grown(old, {.graphs = {graph("m", {subgraph({"a.x"}, 60), subgraph({"a.y"}, 60)})}}), IsEmpty());
}

TEST(Diff, SeesGrowthInARenamedFile) {
  EXPECT_THAT(grown({.graphs = {graph("small-v1.pt2", {subgraph({"a"}, 100)}), graph("x.pt2", {subgraph({"b"}, 900)})}},
                    {.graphs = {graph("small-v2.pt2", {subgraph({"a"}, 200)})}}),
              ElementsAre("subgraph:a"));
}

TEST(Diff, SeesGrowthAmongKernelsOfOneName) {
  const StoredReport old{.kernels = {kernel("k", 900), kernel("k", 100)}};
  EXPECT_THAT(grown(old, {.kernels = {kernel("k", 200), kernel("k", 900)}}), ElementsAre("kernel:k"));
  EXPECT_THAT(grown({.kernels = {kernel("k", 900, "a.py"), kernel("k", 100, "b.py")}},
                    {.kernels = {kernel("k", 100, "a.py"), kernel("k", 900, "b.py")}}),
              ElementsAre("kernel:k"));
}

TEST(Diff, SeesGrowthInARenamedKernel) {
  const StoredReport old{.kernels = {kernel("add_1", 100), kernel("mul_2", 900)}};
  EXPECT_THAT(grown(old, {.kernels = {kernel("add_7", 200), kernel("mul_2", 900)}}), ElementsAre("kernel:add_7"));
  EXPECT_THAT(grown(old, {.kernels = {kernel("add_mul_1", 2000)}}), ElementsAre("kernel:"));
}

TEST(Diff, FailsAKernelWhoseFootprintBecameUnknown) {
  const StoredReport old{.kernels = {kernel("k", 100)}};
  const StoredReport now{.kernels = {{"k", "kernels.json", "fallback", "unbounded", Bytes::unknown()}}};
  EXPECT_THAT(grown(old, now), ElementsAre("kernel:k"));
  const ReportDiff diff = diff_reports(old, now, std::nullopt);
  EXPECT_THAT(gaps(now, now), IsEmpty());
  EXPECT_EQ(diff.states.at(0).after, "fallback (unbounded)");
  EXPECT_TRUE(diff.states.at(0).is_worse);
}

TEST(Diff, FailsTheGateWithNothingToCompare) {
  EXPECT_THAT(gaps({.kernels = {kernel("k", 1)}}, {.graphs = {graph("m", {})}}),
              ElementsAre(Gap::Cause::kNothingInCommon));
}

TEST(Diff, FailsTheGateOnceForAGraphThatIsUnknownInBoth) {
  const StoredSubgraph unknown{.device_bytes = Bytes::unknown()};
  const StoredReport report{.graphs = {graph("m", {unknown, unknown})}};
  EXPECT_THAT(gaps(report, report), ElementsAre(Gap::Cause::kUnknownInBoth));
}

TEST(Diff, FailsTheGateForWhatVanished) {
  const StoredReport whole{.graphs = {graph("a", {}), graph("b", {})},
                           .kernels = {kernel("j", 1), kernel("k", 1)},
                           .programs = {{"p", "inference"}}};
  const auto gaps_without = [&](auto items, size_t count) {
    StoredReport now = whole;
    (now.*items).resize((now.*items).size() - count);
    EXPECT_THAT(gaps(now, whole), IsEmpty());
    return gaps(whole, now);
  };
  EXPECT_THAT(gaps_without(&StoredReport::graphs, 1), ElementsAre(Gap::Cause::kVanished));
  EXPECT_THAT(gaps_without(&StoredReport::programs, 1), ElementsAre(Gap::Cause::kVanished));
  EXPECT_THAT(gaps_without(&StoredReport::kernels, 2), ElementsAre(Gap::Cause::kVanished));
  EXPECT_THAT(gaps_without(&StoredReport::kernels, 1), IsEmpty());
}

TEST(Diff, SeesGrowthOutsideAnySubgraph) {
  const auto reserving = [](int64_t bytes) {
    return StoredReport{.graphs = {{.path = "m", .run = StoredRun{.reserved_bytes = Bytes(bytes)}}}};
  };
  EXPECT_THAT(grown(reserving(100), reserving(200)), ElementsAre("run:"));
  EXPECT_THAT(grown({.graphs = {graph("m", {})}}, reserving(200)), IsEmpty());
}

TEST(Diff, PairsProgramsByTheirKind) {
  const auto step = [](const std::string& run, int64_t forward, int64_t backward) {
    return StoredReport{.programs = {{run + "1.py", "forward", Bytes(), Bytes(forward)},
                                     {run + "2.py", "backward", Bytes(), Bytes(backward)}}};
  };
  EXPECT_THAT(grown(step("a", 100, 900), step("b", 900, 100)), ElementsAre("program:forward"));
}

TEST(Diff, SeesGrowthAtALaunch) {
  const auto launching = [](int64_t bytes) {
    StoredReport report{.kernels = {kernel("k", 1)}};
    report.kernels[0].launch = StoredLaunch{Bytes(bytes)};
    return report;
  };
  EXPECT_THAT(grown(launching(100), launching(200)), ElementsAre("kernel:k"));
}

TEST(Diff, WarnsOfSettingsThatBothReportsHave) {
  const ReportDiff diff = diff_reports({.settings = {{"attention", "flash"}}},
                                       {.settings = {{"attention", "math"}, {"later_option", "1"}}}, std::nullopt);
  EXPECT_THAT(diff.mismatches, ElementsAre(testing::FieldsAre(Mismatch::Kind::kSetting, "flash", "math", "attention")));
}

}  // namespace
}  // namespace fxfit::test
