#include "analysis/memory/liveness.h"

#include <gmock/gmock.h>

#include <map>
#include <set>

#include "analysis/checked_graphs.h"

namespace fxfit::test {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

class Traced : public testing::Test {
 protected:
  [[nodiscard]] StorageId storage_of(std::string_view name) const {
    return storages.of_value[value_named(graph, name)];
  }

  // "a 1-3" for the storage that `a` created, held from step 1 to step 3.
  Names ranges(Range positions) {
    Names found;
    for (const LiveRange& range : tracer.trace(order, positions, View::kGraph).ranges) {
      found.push_back(fmt::format("{} {}-{}", graph.name_of(storages.all[range.storage].creator), range.first,
                                  range.is_input || range.is_output ? positions.size() - 1 : range.last));
    }
    return found;
  }

  Graph graph = graph_from_text(R"(
    weight w: f32[2,2]
    x: f32[4]
    a: f32[2,2/8,1] = test.op.default(x)
    p: f32[1,2/8,1], q: f32[1,2/8,1] = aten.split.Tensor(a, 1)
    t: f32[2,2/1,2] = aten.t.default(w)
    b: f32[2], unused: f32[3] = test.op.default(p, t)
    c: f32[2] = aten.relu_.default(b)
    n: int = aten.sym_size.int(q, 0)
    d: f32[2] = test.op.default(c, n)
    return d)");
  BoundSizes sizes{graph, {}};
  Storages storages = assign_storages(graph, sizes, operator_traits(graph));
  RunOrder order = program_order(graph);
  LivenessTracer tracer{graph, storages};
};

TEST_F(Traced, ViewsAndInPlaceResultsShareAStorage) {
  EXPECT_EQ(storage_of("p"), storage_of("a"));
  EXPECT_EQ(storage_of("q"), storage_of("a"));
  EXPECT_EQ(storage_of("c"), storage_of("b"));
  EXPECT_NE(storage_of("unused"), storage_of("b"));
  EXPECT_FALSE(storage_of("n"));
  EXPECT_TRUE(storages.all[storage_of("t")].weight);
  EXPECT_EQ(storages.all[storage_of("p")].bytes, Bytes(int64_t{4} * (1 + 8 + 1)));
}

TEST_F(Traced, AStorageLivesUntilTheLastUseOfAnyAlias) {
  EXPECT_THAT(ranges(order.all()), UnorderedElementsAre("x 0-8", "a 1-6", "b 4-7", "unused 4-4", "d 7-8"));
}

TEST_F(Traced, AStretchHoldsItsInputsThroughoutAndItsOutputsToItsEnd) {
  EXPECT_THAT(ranges({3, 6}), UnorderedElementsAre("a 0-2", "b 1-2", "unused 1-1"));
  EXPECT_THAT(ranges({5, 6}), UnorderedElementsAre("b 0-0")) << "what only passes by waits on the host";
}

TEST(Weights, CountOnceInEachSubgraphThatReadsThem) {
  Graph graph = graph_from_text(R"(weight w: f32[10]; weight tied: f32[10]; weight unread: f32[100]; weight v: f32[1]
    x: f32[1]
    a: f32[1] = test.op.default(x, w, w, tied) @ 0:Block
    b: f32[1] = test.op.default(a, tied, v) @ 1:Block)");
  graph.weights[WeightId(1)].tied_to = WeightId(0);
  const GraphResult result = check(graph);
  EXPECT_EQ(result.weight_bytes, Bytes(44));
  EXPECT_EQ(result.unread_weight_bytes, Bytes(400));
  EXPECT_EQ(result.whole_model.device.weights, Bytes(444));
  ASSERT_EQ(result.subgraphs.size(), 3);
  EXPECT_EQ(result.subgraphs[1].device.weights, Bytes(40));
  EXPECT_EQ(result.subgraphs[2].device.weights, Bytes(44));
  EXPECT_EQ(result.subgraphs[2].host_bytes, Bytes(444 + 4));
}

TEST(Unknowns, SpoilOnlyTheSubgraphsThatHoldThem) {
  const GraphResult result = check(R"(x: f32[1]
    a: f32[u] = test.op.default(x) @ 0:Block
    b: f32[2] = test.op.default(a) @ 0:Block
    c: f32[3] = test.op.default(b) @ 1:Block)",
                                   {.device = Device{1000}, .targets = {"Block"}});
  EXPECT_EQ(result.subgraphs.at(1).peak_activation_bytes, Bytes::unknown(4 + 8));
  EXPECT_EQ(result.subgraphs.at(1).fits, std::nullopt);
  EXPECT_EQ(result.subgraphs.at(2).fits, true);
  EXPECT_EQ(result.whole_model.fits, std::nullopt);
  EXPECT_THAT(found<UnboundSymbols>(result.findings).at(0).symbols, ElementsAre("u"));
}

TEST(Unknowns, AreAmongTheTensorsAtThePeak) {
  const std::shared_ptr<const Peak> peak = check("x: f32[u]; y: f32[u] = test.op.default(x)").whole_model.peak;
  EXPECT_FALSE(peak->live_bytes.known());
  EXPECT_EQ(peak->largest.at(0).name, "x");
}

// Searches the whole program anew for each moment.
class NaiveRun {
 public:
  NaiveRun(const RandomProgram& program, const Names& order) {
    for (const RandomNode& node : program.nodes) by_name_[node.name] = &node;
    for (const std::string& name : order) steps_.push_back(by_name_.at(name));
  }

  [[nodiscard]] Bytes peak(size_t begin, size_t end) const {
    Bytes peak;
    for (size_t now = begin; now < end; ++now) {
      std::set<std::string> live;
      for (size_t step = begin; step < end; ++step) {
        const RandomNode& node = *steps_[step];
        for (const std::string& input : node.inputs) {
          if (position(input) < begin) live.insert(input);
          if (node.name == "output" && step <= now) live.insert(input);
        }
        if (node.is_input || step == now || (step < now && is_read_from(node.name, now))) live.insert(node.name);
      }
      peak = larger(peak, bytes_of(live));
    }
    return peak;
  }

  [[nodiscard]] Bytes crossing(size_t cut) const {
    std::set<std::string> live;
    for (size_t step = 0; step < steps_.size(); ++step) {
      const RandomNode& node = *steps_[step];
      if (cut == 0 ? node.is_input : step < cut && is_read_from(node.name, cut)) live.insert(node.name);
    }
    return bytes_of(live);
  }

 private:
  [[nodiscard]] size_t position(const std::string& name) const {
    return static_cast<size_t>(std::ranges::find(steps_, name, &RandomNode::name) - steps_.begin());
  }

  [[nodiscard]] bool is_read_from(const std::string& name, size_t first) const {
    for (size_t step = first; step < steps_.size(); ++step) {
      if (std::ranges::count(steps_[step]->inputs, name) > 0) return true;
    }
    return false;
  }

  [[nodiscard]] Bytes bytes_of(const std::set<std::string>& values) const {
    std::set<std::string> storages;
    Bytes bytes;
    for (const std::string& name : values) {
      if (storages.insert(by_name_.at(name)->storage).second) bytes += Bytes(by_name_.at(name)->bytes);
    }
    return bytes;
  }

  std::map<std::string, const RandomNode*> by_name_;
  std::vector<const RandomNode*> steps_;
};

TEST(MemoryProperty, PeaksAndCachesEqualANaiveRun) {
  for (int seed = 0; seed < 200 && !HasFailure(); ++seed) {
    Dice dice(seed);
    const RandomProgram program(dice);
    SCOPED_TRACE(program.text);
    const GraphResult result = check(program.text, {.targets = {"Block"}, .targets_per_subgraph = dice.between(1, 3)});

    Names order;
    for (const RandomNode& node : program.nodes) order.push_back(node.name);
    EXPECT_EQ(result.peak_activation_bytes, NaiveRun(program, order).peak(0, order.size()));

    order.clear();
    for (const SubgraphResult& subgraph : result.subgraphs)
      std::ranges::copy(names(result, subgraph.nodes), back_inserter(order));
    const NaiveRun run(program, order);
    size_t begin = 0;
    for (const SubgraphResult& subgraph : result.subgraphs) {
      const size_t end = begin + subgraph.nodes.size();
      EXPECT_EQ(subgraph.peak_activation_bytes, run.peak(begin, end)) << "from " << order[begin];
      EXPECT_EQ(subgraph.host_cache_bytes, larger(run.crossing(begin), run.crossing(end))) << "from " << order[begin];
      begin = end;
    }
  }
}

}  // namespace
}  // namespace fxfit::test
