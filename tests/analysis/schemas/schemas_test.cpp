#include "analysis/schemas/schemas.h"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <random>

#include "analysis/loose_calls.h"
#include "analysis/schemas/schema_key.h"

namespace fxfit {
namespace {

using testing::ElementsAre;
constexpr SchemaKeyKind kExact = SchemaKeyKind::kExact;
constexpr SchemaKeyKind kDTensor = SchemaKeyKind::kDTensor;

class Schemas : public testing::Test, public test::LooseCalls {
 protected:
  // For each call, a letter that stands for its key.
  std::string groups(SchemaKeyKind kind, std::initializer_list<int64_t> symbols = {}) {
    const BoundSizes sizes = bind(symbols);
    const OperatorTable operators(graph);
    SchemaKeyBuilder keys(graph, sizes, operators, kind);
    SchemaIndex index;
    std::string letters;
    for (const Node& node : graph.main.nodes) {
      letters += static_cast<char>('a' + index.number_of(keys.build(graph.main, node)));
    }
    return letters;
  }

  const Argument x_ = tensor({2, 3});
};

TEST_F(Schemas, NumbersOfDifferentTypesDifferExceptToDTensor) {
  for (const Entries& other : std::vector<Entries>{1, 1.0, true, 1.5, 1e300}) call("aten.add.Tensor", {x_, other});
  EXPECT_EQ(groups(kExact), "abcde");
  EXPECT_EQ(groups(kDTensor), "aaabc");
}

TEST_F(Schemas, NanEqualsNan) {
  for (double other : {std::nan(""), -std::nan("7"), HUGE_VAL}) call("aten.add.Tensor", {x_, other});
  EXPECT_EQ(groups(kExact), "aab");
  EXPECT_EQ(groups(kDTensor), "aab");
}

TEST_F(Schemas, ATensorIsItsTypeSizesAndStrides) {
  for (Argument x : {x_, tensor({2, 3}), tensor({3, 2}), tensor({2, 3}, {1, 2}), tensor({2, 3}, {}, "int8")}) {
    call("aten.relu.default", {x});
  }
  call("aten.silu.default", {x_});
  EXPECT_EQ(groups(kExact), "aabcde");
}

TEST_F(Schemas, SymbolsStandForTheirValuesOrElseForThemselves) {
  for (ExprId size : {builder.integer(4), builder.symbol("s0"), builder.symbol("u0"), builder.symbol("s0")}) {
    call("aten.relu.default", {symbolic_tensor({size})});
  }
  call("aten.arange.default", {4});
  for (std::string_view symbol : {"s0", "u0"}) {
    call("aten.arange.default", {value({.kind = ValueKind::kScalar, .scalar = builder.symbol(symbol)})});
  }
  EXPECT_EQ(groups(kExact, {4, 4}), "aaaabbb");
  EXPECT_EQ(groups(kExact, {4}), "aabaccd");
  EXPECT_EQ(groups(kExact), "abcbdef");
}

TEST_F(Schemas, ExactGoesByParameterHoweverItWasPassed) {
  call("aten.clamp.default", {x_, 0, 1});
  call("aten.clamp.default", {x_, named("max", 1), named("min", 0)});
  call("aten.clamp.default", {x_, named("min", 0)});
  call("aten.clamp.default", {x_, named("max", 0)});
  call("my.op.default", {named("a", 1), named("b", 2)});
  call("my.op.default", {named("b", 2), named("a", 1)});
  call("my.op.default", {named("b", 1), named("a", 2)});
  EXPECT_EQ(groups(kExact), "aabcdde");
}

TEST_F(Schemas, NestingCounts) {
  call("my.op.default", {list({list({1}), 2})});
  call("my.op.default", {list({list({1, 2})})});
  call("my.op.default", {list({named("a", 1)}, ArgumentKind::kDict)});
  call("my.op.default", {list({named("b", 1)}, ArgumentKind::kDict)});
  EXPECT_EQ(groups(kExact), "abcd");
}

TEST_F(Schemas, DTensorKeysAnUnknownOperatorOnItsPositionalTensors) {
  call("my.op.default", {x_, 1});
  call("my.op.default", {x_, list({2}), named("extra", tensor({9}))});
  call("my.op.default", {1, x_});
  call("my.op.default", {x_});
  call("my.op.default", {x_, list({x_, kNone})});
  call("my.op.default", {x_, list({kNone, x_})});
  EXPECT_EQ(groups(kDTensor), "aaabcd");
}

TEST_F(Schemas, DTensorKeysOnStaticKeywordsAlone) {
  call("aten.sort.stable", {x_, named("dim", 0)});
  call("aten.sort.stable", {x_, named("stable", kNone), named("dim", 0)});
  call("aten.sort.stable", {x_, named("dim", 1)});
  call("aten.add.Tensor", {x_, x_, named("alpha", 2)});
  call("aten.add.Tensor", {x_, x_});
  EXPECT_EQ(groups(kDTensor), "aabcc");
}

TEST_F(Schemas, TheTableSaysHowAnOldExportPassedItsArguments) {
  const auto old = [&](std::string_view name, const Entries& entry) {
    return named(name, entry, Passing::kUnrecorded);
  };
  call("aten.add.Tensor", {x_, x_});
  call("aten.add.Tensor", {old("self", x_), old("other", x_), old("alpha", 2)});
  call("aten.clamp.default", {x_, named("max", 1)});
  call("aten.clamp.default", {old("self", x_), old("max", 1)});
  EXPECT_EQ(groups(kDTensor), "aabb");
}

TEST_F(Schemas, CountsNestedCallsAndPutsTheMostFrequentFirst) {
  call("aten.silu.default", {x_});
  graph.nested.add(graph.main);
  graph.main = {};
  call("higher_order.cond", {x_});
  call("aten.relu.default", {x_});
  call("aten.silu.default", {x_});
  const SchemaSummary summary = summarize_schemas(graph, bind(), kExact);
  EXPECT_EQ(summary.calls, 3);
  ASSERT_EQ(summary.entries.size(), 2);
  EXPECT_EQ(summary.entries[0].op, "aten.silu.default");
  EXPECT_EQ(summary.entries[0].count, 2);
}

TEST_F(Schemas, DescribesWhatTheKeyHolds) {
  call("aten.add.Tensor", {tensor({2, 3}, {1, 2}, "bfloat16"), 1.0, named("alpha", true)});
  call("aten.cat.default", {list({symbolic_tensor({builder.symbol("u0"), builder.integer(3)}), value({})}), -1});
  call("aten.gelu.default", {x_, named("approximate", text("tanh"))});
  const auto descriptions = [&](SchemaKeyKind kind) {
    std::vector<std::string> texts;
    for (const SchemaEntry& entry : summarize_schemas(graph, bind(), kind).entries) texts.push_back(entry.arguments);
    return texts;
  };
  EXPECT_THAT(descriptions(kExact), ElementsAre("bfloat16[2, 3] stride [1, 2], other=1.0, alpha=True",
                                                "[float32[u0, 3], ?], dim=-1", "float32[2, 3], approximate='tanh'"));
  EXPECT_EQ(descriptions(kDTensor).back(), "float32[2, 3]");
}

TEST(SchemaIndex, TellsApartKeysWithOneHash) {
  const std::vector<uint64_t> first = {1, 2};
  const std::vector<uint64_t> second = {1, 3};
  SchemaIndex index;
  EXPECT_EQ(index.number_of({first, 7}), 0);
  EXPECT_EQ(index.number_of({second, 7}), 1);
  EXPECT_EQ(index.number_of({first, 7}), 0);
}

TEST_F(Schemas, RandomCallsAreEqualAndHashAlikeJustWhenTheirArgumentsAre) {
  const std::vector<Entries> choices = {0, 0.0, false, kNone, std::nan(""), x_, list({}), list({0}), text("0")};
  const std::array<std::string_view, 3> parameters = {"self", "min", "max"};
  std::mt19937 random(1);
  std::vector<std::vector<size_t>> picks;
  for (int i = 0; i < 3000; ++i) {
    const auto by_position = static_cast<ptrdiff_t>(random() % 4);
    std::vector<Entries> arguments;
    picks.emplace_back();
    for (std::string_view parameter : parameters) {
      const Entries& choice = choices[picks.back().emplace_back(random() % choices.size())];
      arguments.push_back(std::ssize(arguments) < by_position ? choice : named(parameter, choice));
    }
    std::shuffle(arguments.begin() + by_position, arguments.end(), random);
    call("aten.clamp.default", arguments);
  }

  const BoundSizes sizes = bind();
  const OperatorTable operators(graph);
  SchemaKeyBuilder keys(graph, sizes, operators, kExact);
  SchemaIndex index;
  std::map<std::vector<size_t>, std::pair<size_t, size_t>> expected;
  for (NodeId node : graph.main.nodes.ids()) {
    const SchemaKey key = keys.build(graph.main, graph.main.nodes[node]);
    const auto first_seen = expected.try_emplace(picks[node.index], expected.size(), key.hash()).first->second;
    ASSERT_EQ(std::pair(index.number_of(key), key.hash()), first_seen);
  }
}

}  // namespace
}  // namespace fxfit
