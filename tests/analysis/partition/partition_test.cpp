#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <map>

#include "analysis/checked_graphs.h"
#include "fxfit/read/load.h"
#include "support/errors.h"

namespace fxfit::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAreArray;

constexpr std::string_view kTwoLayers = R"(
  weight e: f32[4]; weight w0: f32[8]; weight w1: f32[8]; x: f32[4]
  h: f32[4] = test.op.default(x, e) @ embed:Embedding
  a: f32[4] = test.op.default(h, w0) @ layers.0:Layer/layers.0.up:Linear
  b: f32[4] = test.op.default(a, h) @ layers.0:Layer
  c: f32[4] = test.op.default(b, w1) @ layers.1:Layer/layers.1.up:Linear
  d: f32[4] = test.op.default(c, x) @ layers.1:Layer
  return d)";

Graph graph_from_json(std::string json) { return std::move(load(PaddedText::of(json)).graphs.at(0)); }

std::vector<Names> each(const GraphResult& result, Range SubgraphResult::*list) {
  std::vector<Names> lists;
  lists.reserve(result.subgraphs.size());
  for (const SubgraphResult& subgraph : result.subgraphs) lists.push_back(names(result, subgraph.*list));
  return lists;
}

Names targets_of(Graph graph, Names patterns) {
  const GraphResult result = check(std::move(graph), {.targets = std::move(patterns), .targets_per_subgraph = 100});
  return names(result, result.subgraphs.back().targets);
}

Names targets_of(Names patterns) { return targets_of(graph_from_text(kTwoLayers), std::move(patterns)); }

TEST(Patterns, MatchNamesClassesAndTheStartOfAName) {
  EXPECT_THAT(targets_of({"layers.1"}), ElementsAre("layers.1"));
  EXPECT_THAT(targets_of({"Linear"}), ElementsAre("layers.0.up", "layers.1.up"));
  EXPECT_THAT(targets_of({"re:emb", R"(re:layers\.(?!0)\d\.u)"}), ElementsAre("embed", "layers.1.up"));
  EXPECT_THAT(targets_of({"Linear", "Layer"}), ElementsAre("layers.0", "layers.1")) << "the outermost wins";
}

TEST(Patterns, AMistakeIsAnError) {
  const auto refusal = [](const char* pattern) {
    return refusal_from<UnmatchedTarget>([&] { targets_of({"Layer", pattern}); }).value();
  };
  EXPECT_THAT(refusal("Lyaer").names, ::testing::Contains("Layer"));
  EXPECT_EQ(refusal("Module").obstacle, UnmatchedTarget::Obstacle::kNoBaseClasses);
  EXPECT_EQ(refusal("re:up").obstacle, UnmatchedTarget::Obstacle::kNone);
  EXPECT_THAT(error_from([] { targets_of({"re:("}); }), HasSubstr("at character 1"));
}

TEST(Patterns, MatchBaseClassesButNotContainers) {
  const Graph graph = graph_from_json(R"({"fx_graph_version": 1,
    "modules": [{"name": "all", "classes": ["ModuleList"]}, {"name": "all.0", "classes": ["Row", "LinearBase"]}],
    "nodes": [{"name": "x", "op": "placeholder", "target": "x"},
              {"name": "y", "op": "call_module", "target": "all.0", "args": [{"node": "x"}]},
              {"name": "z", "op": "call_module", "target": "all.0", "args": [{"node": "y"}]}]})");
  EXPECT_THAT(targets_of(graph, {"Linear"}), ElementsAre("all.0", "all.0"));
  EXPECT_EQ(found<UncalledTarget>(check(graph, {.targets = {"Row", "ModuleList"}}).findings).at(0).pattern,
            "ModuleList");
  EXPECT_TRUE(refusal_from<NoTargetIsCalled>([&] { targets_of(graph, {"ModuleList"}); }));
}

Names default_patterns(int other_weight, std::string_view second_call) {
  return check(fmt::format(R"(weight e: f32[{}]; weight w: f32[8]; weight v: f32[8]; x: f32[4]
                              a: f32[4] = test.op.default(x, e)
                              b: f32[4] = test.op.default(a, w) @ layers.0:Layer/layers.0.0:Inner
                              c: f32[4] = test.op.default(b, v) @ {})",
                           other_weight, second_call))
      .patterns;
}

TEST(DefaultTarget, IsTheOutermostRepeatedNumberedClassWithMostOfTheWeights) {
  EXPECT_THAT(default_patterns(15, "layers.1:Layer/layers.1.0:Inner"), ElementsAre("Layer"));
  EXPECT_THAT(default_patterns(16, "layers.1:Layer/layers.1.0:Inner"), IsEmpty()) << "only half of the weights";
  EXPECT_THAT(default_patterns(1, "last:Layer/last.0:Inner"), ElementsAre("Inner")) << "one is not numbered";
  EXPECT_THAT(default_patterns(1, "layers.0#2:Layer"), ElementsAre("Layer")) << "one module, called twice";
  EXPECT_THAT(default_patterns(1, "layers.1:Other"), IsEmpty());
}

TEST(DefaultTarget, WithNoneTheGraphIsOneSubgraph) {
  const GraphResult result = check("x: f32[4]; y: f32[4] = test.op.default(x); return y");
  EXPECT_THAT(each(result, &SubgraphResult::nodes), ElementsAre(Names{"x", "y", "output"}));
  EXPECT_EQ(found<NoDefaultTarget>(result.findings).size(), 1U);
}

TEST(Partition, ListsWhatCrossesTheCutsButNoWeights) {
  const GraphResult result = check(kTwoLayers);
  EXPECT_THAT(each(result, &SubgraphResult::nodes),
              ElementsAre(Names{"x", "h"}, Names{"a", "b"}, Names{"c", "d", "output"}));
  EXPECT_THAT(each(result, &SubgraphResult::inputs), ElementsAre(Names{"x"}, Names{"h"}, Names{"b", "x"}));
  EXPECT_THAT(each(result, &SubgraphResult::outputs), ElementsAre(Names{"x", "h"}, Names{"b"}, Names{}));
  EXPECT_THAT(each(result, &SubgraphResult::consumed), ElementsAre(Names{}, Names{"h"}, Names{"b", "x"}));
}

TEST(Partition, WalksFirstInFirstOutWithCallsInOnePiece) {
  const GraphResult result = check(R"(x: f32[1]
    a: f32[1] = test.op.default(x) @ 0:Block
    size: int = test.size.default(x)
    b: f32[1] = test.op.default(a) @ 0:Block
    c: f32[1] = test.op.default(b) @ 1:Block
    early: f32[1] = test.op.default(x)
    p: f32[1] = test.op.default(x) @ norm:Norm
    q: f32[1] = test.op.default(p, c) @ norm:Norm)",
                                   {.targets = {"Block"}});
  EXPECT_THAT(each(result, &SubgraphResult::nodes),
              ElementsAre(Names{"x"}, Names{"a", "size", "b", "early"}, Names{"c", "p", "q"}));
}

TEST(Partition, ATargetThatComesFirstIsAloneInSubgraphZero) {
  const GraphResult result = check(R"(a: f32[1] = test.op.default() @ 0:Block
                                      b: f32[1] = test.op.default(a) @ 1:Block
                                      c: f32[1] = test.op.default(b) @ 2:Block)",
                                   {.targets = {"Block"}, .targets_per_subgraph = INT64_MAX});
  EXPECT_THAT(each(result, &SubgraphResult::targets), ElementsAre(Names{"0"}, Names{"1", "2"}));
}

bool has(const Names& list, const std::string& name) { return std::ranges::count(list, name) > 0; }

// `nodes` are those that must be placed.
void expect_sound_partition(const GraphResult& result, const std::vector<RandomNode>& nodes) {
  std::map<std::string, size_t> home;
  const std::vector<Names> members = each(result, &SubgraphResult::nodes);
  for (size_t index = 0; index < members.size(); ++index) {
    for (const std::string& name : members[index]) EXPECT_TRUE(home.emplace(name, index).second) << name;
  }
  ASSERT_EQ(home.size(), nodes.size());

  std::vector<Names> inputs(members.size());
  std::vector<Names> outputs(members.size());
  for (const RandomNode& node : nodes) {
    const size_t here = home.at(node.name);
    if (node.is_input) inputs[here].push_back(node.name);
    for (const std::string& input : node.inputs) {
      const size_t source = home.at(input);
      EXPECT_LE(source, here) << node.name << " reads " << input;
      if (source != here && !has(inputs[here], input)) inputs[here].push_back(input);
      if (source != here && !has(outputs[source], input)) outputs[source].push_back(input);
    }
  }
  for (size_t index = 0; index < members.size(); ++index) {
    Names consumed = inputs[index];
    for (size_t later = index + 1; later < members.size(); ++later) {
      std::erase_if(consumed, [&](const std::string& name) { return has(inputs[later], name); });
    }
    const SubgraphResult& subgraph = result.subgraphs[index];
    EXPECT_THAT(names(result, subgraph.inputs), UnorderedElementsAreArray(inputs[index]));
    EXPECT_THAT(names(result, subgraph.outputs), UnorderedElementsAreArray(outputs[index]));
    EXPECT_THAT(names(result, subgraph.consumed), UnorderedElementsAreArray(consumed));
  }
}

TEST(PartitionProperty, HoldsForRandomModuleStacks) {
  for (int seed = 0; seed < 300 && !HasFailure(); ++seed) {
    Dice dice(seed);
    const RandomProgram program(dice);
    SCOPED_TRACE(program.text);
    expect_sound_partition(check(program.text, {.targets = {"Block"}, .targets_per_subgraph = dice.between(1, 3)}),
                           program.nodes);
  }
}

// The program as plain FX: a node with no inputs may become a get_attr, and any other a call of the target.
struct RandomFx {
  std::vector<RandomNode> placed;
  Names entries;
  size_t target_calls = 0;

  RandomFx(const RandomProgram& program, Dice& dice) {
    for (const RandomNode& node : program.nodes) {
      const bool is_last = &node == &program.nodes.back() - 1;
      std::string_view op = node.is_input ? "placeholder" : is_last || dice.one_in(3) ? "call_module" : "call_function";
      if (node.name == "output") op = "output";
      if (op == "call_function" && node.inputs.empty() && !dice.one_in(3)) op = "get_attr";
      target_calls += op == "call_module" ? 1 : 0;
      const auto reads_it = [&](const RandomNode& user) { return has(user.inputs, node.name); };
      if (op != "get_attr" || std::ranges::any_of(program.nodes, reads_it)) placed.push_back(node);

      Names arguments;
      for (const std::string& input : node.inputs) arguments.push_back(fmt::format(R"({{"node": "{}"}})", input));
      entries.push_back(fmt::format(R"({{"name": "{}", "op": "{}", "target": "{}", "args": [[{}]]}})", node.name, op,
                                    op == "call_module" ? "block" : "other", fmt::join(arguments, ",")));
    }
  }
};

TEST(PartitionProperty, HoldsForRandomPlainFx) {
  for (int seed = 0; seed < 300 && !HasFailure(); ++seed) {
    Dice dice(seed);
    const RandomProgram program(dice);
    const RandomFx fx(program, dice);
    const std::string json = fmt::format(
        R"({{"fx_graph_version": 1, "modules": [{{"name": "block", "classes": ["Block"]}}], "nodes": [{}]}})",
        fmt::join(fx.entries, ",\n"));
    SCOPED_TRACE(json);
    const int per_subgraph = dice.between(1, 3);
    const GraphResult result =
        check(graph_from_json(json), {.targets = {"Block"}, .targets_per_subgraph = per_subgraph});
    expect_sound_partition(result, fx.placed);
    EXPECT_EQ(std::ssize(result.subgraphs), 1 + ceil_div(static_cast<int64_t>(fx.target_calls), per_subgraph));
  }
}

}  // namespace
}  // namespace fxfit::test
