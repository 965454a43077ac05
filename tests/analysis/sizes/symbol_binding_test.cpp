#include "fxfit/analysis/symbol_binding.h"

#include <gmock/gmock.h>

#include <array>
#include <random>

#include "analysis/checked_graphs.h"
#include "fxfit/model/graph_builder.h"
#include "support/errors.h"

namespace fxfit::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Graph two_inputs() {
  Graph graph = graph_from_text("ids: i64[b,s]; mask: bool[b,7]; y: f32[b,s,u] = test.op.default(ids, mask); return y");
  return traced_at(traced_at(std::move(graph), "b", 2), "s", 16);
}

Symbol& symbol_named(Graph& graph, std::string_view name) {
  return *std::ranges::find(graph.expressions.symbols, name, &Symbol::name);
}

SymbolBinding bind_inputs(const Graph& graph, const Settings& settings) {
  return bind_symbols(graph, Names{"input_ids", "attention_mask"}, settings);
}

std::vector<std::optional<int64_t>> values_of(const SymbolBinding& binding) {
  return {binding.symbols.values.begin(), binding.symbols.values.end()};
}

template <class Kind>
std::vector<Kind> findings_of(const Graph& graph, const Settings& settings) {
  return found<Kind>(bind_inputs(graph, settings).findings);
}

// The cause, the dimension and its actual size.
auto refusal(const Settings& settings) {
  const auto refused =
      refusal_from<ShapeRefused>([&] { bind_inputs(two_inputs(), settings); }).value_or(ShapeRefused());
  return std::tuple(refused.cause, refused.dimension, refused.actual);
}

TEST(SymbolBinding, TakesTheTracedSizesAndLeavesDataDependentOnesUnknown) {
  EXPECT_THAT(values_of(bind_inputs(two_inputs(), {})), ElementsAre(2, 16, std::nullopt));
}

TEST(SymbolBinding, TakesShapesByEitherNameAndDims) {
  for (const char* name : {"input_ids", "ids"}) {
    const Settings settings{.shapes = {{name, {8, 32}}}, .dims = {{"u", 5}}};
    EXPECT_THAT(values_of(bind_inputs(two_inputs(), settings)), ElementsAre(8, 32, 5));
  }
}

TEST(SymbolBinding, ADataDependentSizeTakesItsUpperBound) {
  Graph graph = two_inputs();
  symbol_named(graph, "u").max = 9;
  EXPECT_THAT(values_of(bind_inputs(graph, {})), ElementsAre(2, 16, 9));
  EXPECT_THAT(findings_of<AtUpperBounds>(graph, {}), ElementsAre(FieldsAre(ElementsAre(FieldsAre("u", 9)))));
  EXPECT_THAT(bind_inputs(graph, {.dims = {{"u", 9}}}).findings, IsEmpty());
}

TEST(SymbolBinding, RefusesWhatTheGraphCannotTake) {
  using enum ShapeRefused::Cause;
  EXPECT_THAT(refusal({.shapes = {{"mask", {2, 8}}}}), FieldsAre(kStatic, 1U, 7));
  EXPECT_THAT(refusal({.shapes = {{"ids", {2}}}}), FieldsAre(kOtherRank, 0U, 2));
  EXPECT_THAT(refusal({.shapes = {{"ids", {4, 8}}, {"mask", {3, 7}}}}), FieldsAre(kFollowsOthers, 0U, 4));
  EXPECT_THAT(refusal({.shapes = {{"ids", {4, 8}}}, .dims = {{"s", 9}}}), FieldsAre(kFollowsOthers, 1U, 9));
}

TEST(SymbolBinding, PassesOverTheNamesOfOtherGraphs) {
  const Settings settings{.shapes = {{"x", {2}}}, .dims = {{"u0", 2}}};
  EXPECT_THAT(values_of(bind_inputs(two_inputs(), settings)), ElementsAre(2, 16, std::nullopt));
}

TEST(SymbolBinding, WarnsOutsideTheRangeButAllowsOne) {
  Graph graph = two_inputs();
  symbol_named(graph, "b").min = 2;
  symbol_named(graph, "s").max = 64;
  EXPECT_THAT(bind_inputs(graph, {.shapes = {{"ids", {1, 64}}}}).findings, IsEmpty());
  EXPECT_THAT(findings_of<OutsideExportedRange>(graph, {.shapes = {{"ids", {1, 65}}}}),
              ElementsAre(FieldsAre(FieldsAre("s", 65), 64)));
}

TEST(SymbolBinding, WarnsOfUncheckedGuardsOnlyAtOtherSizes) {
  Graph graph = two_inputs();
  graph.has_unchecked_guards = true;
  EXPECT_THAT(bind_inputs(graph, {.shapes = {{"ids", {2, 16}}}}).findings, IsEmpty());
  EXPECT_EQ(findings_of<UncheckedGuards>(graph, {.shapes = {{"ids", {2, 17}}}}).size(), 1U);
}

TEST(SymbolBinding, FindsAnExampleBelowTheDeclaredMaximum) {
  Graph graph = two_inputs();
  symbol_named(graph, "b").max = 2;
  EXPECT_THAT(bind_inputs(graph, {}).findings, IsEmpty());
  symbol_named(graph, "s").max = 64;
  EXPECT_THAT(findings_of<BelowDeclaredMaximum>(graph, {}),
              ElementsAre(FieldsAre("input_ids", FieldsAre("s", 16), 64)));
  EXPECT_THAT(bind_inputs(graph, {.shapes = {{"ids", {2, 16}}}}).findings, IsEmpty());
}

TEST(SymbolBinding, FindsAnInputThatDoesNotFollowTheOneGiven) {
  const Graph graph =
      traced_at(traced_at(graph_from_text("ids: i64[s]; mask: bool[t]; return mask"), "s", 16), "t", 16);
  for (const Settings& settings : {Settings{.shapes = {{"ids", {64}}}}, Settings{.dims = {{"s", 64}}}}) {
    EXPECT_THAT(findings_of<InputLeftUnbound>(graph, settings),
                ElementsAre(FieldsAre("attention_mask", FieldsAre("t", 16))));
  }
  EXPECT_THAT(bind_inputs(graph, {.shapes = {{"ids", {64}}, {"mask", {64}}}}).findings, IsEmpty());
  EXPECT_THAT(bind_inputs(graph, {.shapes = {{"of another graph", {64}}}}).findings, IsEmpty());
}

class Expression : public testing::Test {
 protected:
  ExprId apply(ExprOp op, std::vector<ExprId> operands) { return builder.apply(op, operands); }
  ExprId number(int64_t value) { return builder.integer(value); }

  std::optional<int64_t> value_of(ExprId id, const Settings& settings = {}) {
    return BoundSizes(graph, bind_symbols(graph, Names{"x"}, settings).symbols)[id];
  }

  void set_input_size(ExprId size, int64_t hint) {
    graph.expressions.nodes[size].hint = hint;
    const TypeId type = builder.tensor_type(DType::from_name("float32"), {&size, 1});
    graph.user_inputs = {graph.values.add({.kind = ValueKind::kTensor, .type = type})};
  }

  Graph graph;
  GraphBuilder builder{graph};
  ExprId s = builder.symbol("s");
};

TEST_F(Expression, ADerivedInputSizeIsSolvedForItsSymbol) {
  set_input_size(apply(ExprOp::kAdd, {apply(ExprOp::kMul, {number(2), s}), number(1)}), 9);
  EXPECT_EQ(value_of(s), 4);
  EXPECT_EQ(value_of(s, {.shapes = {{"x", {21}}}}), 10);
  EXPECT_THROW(value_of(s, {.shapes = {{"x", {20}}}}), Refusal);
}

TEST_F(Expression, FollowsPython) {
  EXPECT_EQ(value_of(apply(ExprOp::kFloorDiv, {number(-7), number(2)})), -4);
  EXPECT_EQ(value_of(apply(ExprOp::kMod, {number(-7), number(3)})), 2);
  EXPECT_EQ(value_of(apply(ExprOp::kMax, {number(1), number(5), number(3)})), 5);
  EXPECT_EQ(value_of(apply(ExprOp::kRound, {builder.real(2.5)})), 2);
  EXPECT_EQ(value_of(apply(ExprOp::kTrunc, {apply(ExprOp::kMul, {number(7), builder.real(1.5)})})), 10);
  EXPECT_EQ(value_of(apply(ExprOp::kWhere, {apply(ExprOp::kLess, {number(1), number(2)}), number(3), s})), 3);
  EXPECT_EQ(value_of(apply(ExprOp::kTrueDiv, {number(7), number(2)})), std::nullopt);
  EXPECT_EQ(value_of(apply(ExprOp::kFloorDiv, {number(7), number(0)})), std::nullopt);
  EXPECT_THROW(value_of(apply(ExprOp::kPow, {number(2), number(63)})), Overflow);
}

TEST_F(Expression, OneThatFallsAsTheDataGrowsIsTakenWhereItIsLargest) {
  const ExprId rest = apply(ExprOp::kAdd, {number(1024), apply(ExprOp::kMul, {number(-1), s})});
  symbol_named(graph, "s").min = 4;
  EXPECT_EQ(value_of(rest), 1020);
  EXPECT_EQ(value_of(s), std::nullopt);
  EXPECT_EQ(value_of(rest, {.dims = {{"s", 1000}}}), 24);
}

TEST_F(Expression, NoValueOfTheDataGivesMoreThanTheBound) {
  constexpr std::array kOperations{ExprOp::kAdd,      ExprOp::kMul,    ExprOp::kMin,     ExprOp::kMax,
                                   ExprOp::kFloorDiv, ExprOp::kMod,    ExprOp::kCeilDiv, ExprOp::kBitAnd,
                                   ExprOp::kBitOr,    ExprOp::kBitXor, ExprOp::kLess,    ExprOp::kEqual};
  symbol_named(graph, "s").min = 0;
  symbol_named(graph, "s").max = 12;
  std::mt19937 random(1);
  const auto leaf = [&] { return random() % 2 == 0 ? s : number(static_cast<int64_t>(random() % 16) - 5); };
  const auto join = [&](ExprId a, ExprId b) { return apply(kOperations[random() % kOperations.size()], {a, b}); };
  for (int count = 0; count < 2000; ++count) join(join(leaf(), leaf()), join(leaf(), leaf()));

  const auto bounds = evaluate_expressions(graph.expressions, bind_symbols(graph, {}, {}).symbols);
  EXPECT_LT(std::ranges::count(bounds, std::optional<int64_t>()), static_cast<int64_t>(bounds.size() / 2));
  for (int64_t data = 0; data <= 12; ++data) {
    const auto sizes =
        evaluate_expressions(graph.expressions, bind_symbols(graph, {}, {.dims = {{"s", data}}}).symbols);
    for (ExprId id : sizes.ids()) ASSERT_TRUE(!bounds[id] || sizes[id] <= bounds[id]) << id.index << " at " << data;
  }
}

TEST_F(Expression, AHintStandsInOnlyAtTheTracedSizes) {
  set_input_size(s, 4);
  for (ExprId unknown : {apply(ExprOp::kOpaque, {s}), builder.unknown_size()}) {
    graph.expressions.nodes[unknown].hint = 40;
    EXPECT_EQ(value_of(unknown, {.dims = {{"s", 4}}}), 40);
    EXPECT_EQ(value_of(unknown, {.dims = {{"s", 400}}}), std::nullopt);
  }
}

TEST_F(Expression, ANegativeSizeIsAnError) {
  set_input_size(apply(ExprOp::kAdd, {s, number(-3)}), 5);
  EXPECT_THAT(error_from([&] { value_of(s, {.dims = {{"s", 1}}}); }), HasSubstr("the size or stride -2"));
}

}  // namespace
}  // namespace fxfit::test
