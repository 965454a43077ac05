#include "analysis/operators/operator_table.h"

#include <gmock/gmock.h>

#include "analysis/loose_calls.h"
#include "fxfit/core/embedded.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

using testing::ElementsAre;

OperatorInfo declared(std::string_view name) { return find_operator(name).value_or(OperatorInfo()); }

TEST(OperatorTable, GivesParametersAndAliases) {
  const OperatorInfo max = declared("aten.max.dim_max");
  EXPECT_THAT(max.parameters, ElementsAre("self", "dim", "keepdim", "max", "max_values"));
  EXPECT_EQ(max.positional_count, 3);
  EXPECT_THAT(max.aliased_parameters, ElementsAre(3, 4));
  EXPECT_THAT(declared("aten.add.Tensor").aliased_parameters, ElementsAre(std::nullopt));
}

TEST(OperatorTable, FindsEveryRowOfBothTables) {
  for (std::string_view line : split(embedded_file("operators.tsv"), '\n')) {
    ASSERT_TRUE(line.empty() || find_operator(line.substr(0, line.find('\t')))) << line;
  }
  for (std::string_view line : split(embedded_file("dtensor.tsv"), '\n')) {
    ASSERT_TRUE(line.empty() || find_static_arguments(line.substr(0, line.find('\t')))) << line;
  }
}

TEST(OperatorTable, FindsNothingForOtherNames) {
  for (std::string_view name : {"", ".", "A.a", "aten", "aten.", "aten.vie", "aten.view.defaul", "~.~.~", "a\n.b"}) {
    EXPECT_FALSE(find_operator(name)) << name;
    EXPECT_FALSE(find_static_arguments(name)) << name;
  }
}

TEST(OperatorTable, ChoosesAnOverloadOnTensors) {
  EXPECT_THAT(declared("aten.view").parameters, ElementsAre("self", "size"));
  EXPECT_EQ(declared("aten.add").positional_count, 2);
  EXPECT_THAT(declared("aten.pow").parameters, ElementsAre("self", "exponent"));
  EXPECT_THAT(declared("aten.softmax").parameters, ElementsAre("self", "dim", "dtype"));
}

class CallArgumentsTest : public testing::Test, public test::LooseCalls {};

TEST_F(CallArgumentsTest, FindsByNameOrPosition) {
  const OperatorInfo info = declared("aten.sum.dim_IntList");
  const CallArguments plain(graph, graph.main, call("aten.sum.dim_IntList", {7, list({0, 1}), named("dtype", 9)}),
                            &info);
  EXPECT_EQ(plain.find("self")->integer(), 7);
  EXPECT_EQ(plain.find("dim")->contents().size(), 2);
  EXPECT_EQ(plain.find("keepdim"), nullptr);
  EXPECT_EQ(plain.at(2), nullptr);
  EXPECT_EQ(plain.at(3)->integer(), 9);
  EXPECT_EQ(plain.at(4), nullptr);
}

TEST_F(CallArgumentsTest, GoesByTheFileAloneForAnUnknownOperator) {
  const Node& node = call("my.op.default", {named("x", 7, Passing::kPositional), named("y", 8)});
  const CallArguments arguments(graph, graph.main, node, OperatorTable(graph)[node.op]);
  EXPECT_EQ(arguments.at(0)->integer(), 7);
  EXPECT_EQ(arguments.at(1), nullptr);
  EXPECT_EQ(arguments.find("y")->integer(), 8);
}

}  // namespace
}  // namespace fxfit
