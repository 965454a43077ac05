#include "fxfit/analysis/diff.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "support/errors.h"

namespace fxfit::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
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

// The subjects that grew by more than 5%.
std::vector<std::string> grown(const StoredReport& old, const StoredReport& now) {
  std::vector<std::string> subjects;
  for (const Failure& failure : diff_reports(old, now, parse_growth_limit("5%")).failures) {
    subjects.push_back(failure.subject.substr(kGrowthSubject.size()));
  }
  return subjects;
}

TEST(GrowthLimit, PassesGrowthEqualToIt) {
  for (const char* text : {"0.3%", "0.3 %", "3"}) {
    EXPECT_FALSE(parse_growth_limit(text).is_exceeded(Bytes(1000), Bytes(1003))) << text;
    EXPECT_TRUE(parse_growth_limit(text).is_exceeded(Bytes(1000), Bytes(1004))) << text;
  }
}

TEST(GrowthLimit, IsExceededFromNothingAndByAnUnknown) {
  const GrowthLimit limit = parse_growth_limit("500%");
  EXPECT_TRUE(limit.is_exceeded(Bytes(0), Bytes(1)));
  EXPECT_TRUE(limit.is_exceeded(Bytes(10), Bytes::unknown(1)));
  EXPECT_FALSE(limit.is_exceeded(Bytes::unknown(), Bytes(10)));
}

TEST(GrowthLimit, RefusesOtherText) {
  for (const char* text : {"", "%", "-5%", "nan%", "5%%", "five", "0.05", "-1GiB"}) {
    EXPECT_THAT(error_from([&] { parse_growth_limit(text); }), HasSubstr("is not a growth limit")) << text;
  }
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
    const ReportDiff diff = diff_reports(old, now, parse_growth_limit("0"));
    EXPECT_EQ(diff.memory.size() + diff.states.size() + diff.failures.size() + diff.warnings.size(), 0U);
  }
}

TEST(Diff, PairsSubgraphsByTargetAndPutsTheLargestChangeFirst) {
  EXPECT_THAT(grown({.graphs = {graph("m", {subgraph({"a"}, 100), subgraph({"b"}, 900), subgraph({"c"}, 10)})}},
                    {.graphs = {graph("m", {subgraph({"c"}, 20), subgraph({"b"}, 900), subgraph({"a"}, 200)})}}),
              ElementsAre("subgraph a", "subgraph c"));
}

TEST(Diff, SeesGrowthThroughOtherCuts) {
  const StoredReport old{.graphs = {graph("m", {subgraph({"a"}, 100), subgraph({"b"}, 100)})}};
  EXPECT_THAT(grown(old, {.graphs = {graph("m", {subgraph({"a", "b"}, 150)})}}), ElementsAre("subgraph a and 1 more"));
  EXPECT_THAT(grown(old, {.graphs = {graph("m", {subgraph({"other"}, 150)})}}), ElementsAre("whole model"));
  EXPECT_THAT(grown(old, {.graphs = {graph("m", {subgraph({"a.x"}, 60), subgraph({"a.y"}, 60)})}}), IsEmpty());
}

TEST(Diff, SeesGrowthInARenamedFile) {
  EXPECT_THAT(grown({.graphs = {graph("small-v1.pt2", {subgraph({"a"}, 100)}), graph("x.pt2", {subgraph({"b"}, 900)})}},
                    {.graphs = {graph("small-v2.pt2", {subgraph({"a"}, 200)})}}),
              ElementsAre("subgraph a"));
}

TEST(Diff, SeesGrowthAmongKernelsOfOneName) {
  const StoredReport old{.kernels = {kernel("k", 900), kernel("k", 100)}};
  EXPECT_THAT(grown(old, {.kernels = {kernel("k", 200), kernel("k", 900)}}), ElementsAre("kernel k"));
  EXPECT_THAT(grown({.kernels = {kernel("k", 900, "a.py"), kernel("k", 100, "b.py")}},
                    {.kernels = {kernel("k", 100, "a.py"), kernel("k", 900, "b.py")}}),
              ElementsAre("kernel k"));
}

TEST(Diff, SeesGrowthInARenamedKernel) {
  const StoredReport old{.kernels = {kernel("add_1", 100), kernel("mul_2", 900)}};
  EXPECT_THAT(grown(old, {.kernels = {kernel("add_7", 200), kernel("mul_2", 900)}}), ElementsAre("kernel add_7"));
  EXPECT_THAT(grown(old, {.kernels = {kernel("add_mul_1", 2000)}}), ElementsAre("all kernels"));
}

TEST(Diff, FailsAKernelWhoseFootprintBecameUnknown) {
  const StoredReport old{.kernels = {kernel("k", 100)}};
  const StoredReport now{.kernels = {{"k", "kernels.json", "fallback", "unbounded", Bytes::unknown()}}};
  EXPECT_THAT(grown(old, now), ElementsAre("kernel k"));
  const ReportDiff diff = diff_reports(old, now, std::nullopt);
  EXPECT_THAT(diff.failures, IsEmpty());
  EXPECT_EQ(diff.states.at(0).after, "fallback (unbounded)");
  EXPECT_TRUE(diff.states.at(0).is_worse);
}

TEST(Diff, FailsTheGateWithNothingToCompare) {
  EXPECT_THAT(grown({.kernels = {kernel("k", 1)}}, {.graphs = {graph("m", {})}}), ElementsAre("the inputs"));
}

TEST(Diff, WarnsOfSettingsThatBothReportsHave) {
  const ReportDiff diff = diff_reports({.settings = {{"attention", "flash"}}},
                                       {.settings = {{"attention", "math"}, {"later_option", "1"}}}, std::nullopt);
  EXPECT_THAT(diff.warnings, ElementsAre(HasSubstr("attention was flash, and is now math")));
}

}  // namespace
}  // namespace fxfit::test
