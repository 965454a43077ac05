#include "read/fx/plain_fx.h"

#include <gmock/gmock.h>

#include "support/errors.h"
#include "support/files.h"
#include "support/graph_text.h"

namespace fxfit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Graph read(std::string text) { return read_plain_fx(PaddedText::of(text)); }

std::string document(const std::string& nodes, const std::string& more = "") {
  return R"({"fx_graph_version": 1, "nodes": [)" + nodes + "]" + more + "}";
}

std::string call(const std::string& name, const std::string& arguments) {
  return R"({"name": ")" + name + R"(", "op": "call_function", "target": "f", "args": [)" + arguments + "]}";
}

std::string error(const std::string& text) {
  return test::error_from([&] { read(text); });
}

std::vector<std::string_view> node_names(const Graph& graph) {
  std::vector<std::string_view> names;
  for (const Node& node : graph.main.nodes) names.push_back(graph.strings[node.name]);
  return names;
}

TEST(PlainFx, LinksAttributesModulesAndTiesToWeights) {
  const Graph graph = read(test::source_file("data/examples/plain-fx.json"));
  EXPECT_EQ(graph.values[test::value_named(graph, "scale")].weight, WeightId(0));
  EXPECT_EQ(graph.owner_of(WeightId(2)), WeightId(1));
  const Module& second_layer = graph.modules[graph.calls[CallId(1)].module];
  EXPECT_THAT(second_layer.weights.of(graph.module_weights)[0], WeightId(2));
  EXPECT_EQ(graph.values[test::value_named(graph, "chunk")].kind, ValueKind::kTuple);
}

TEST(PlainFx, FindsNodesInsideEveryKindOfContainer) {
  const Graph graph = read(document(
      call("a", "") + "," + call("b", R"([{"dict": {"k": {"slice": [null, {"node": "a"}, 1.5]}}}], {"node": "a"})")));
  int reads = 0;
  for_each_value(graph.main.arguments_of(graph.main.nodes[NodeId(1)]),
                 [&](ValueId value) { reads += graph.name_of(value) == "a" ? 1 : 0; });
  EXPECT_EQ(reads, 2);
}

TEST(PlainFx, PositionalArgumentsComeFirstWhateverTheKeyOrder) {
  const Graph graph =
      read(document(R"({"kwargs": {"k": [1]}, "args": [2], "target": "f", "op": "call_function", "name": "a"})"));
  EXPECT_EQ(graph.main.arguments[0].integer(), 2);
  EXPECT_EQ(graph.strings[graph.main.arguments[1].name], "k");
}

TEST(PlainFx, TellsScalarsApart) {
  const Graph graph = read(document(call("a", R"(1, 1.0, true, null, "1", NaN, -Infinity, 99999999999999999999)")));
  std::vector<ArgumentKind> kinds;
  kinds.reserve(graph.main.arguments.size());
  for (const Argument& argument : graph.main.arguments) kinds.push_back(argument.kind);
  using enum ArgumentKind;
  EXPECT_THAT(kinds, ElementsAre(kInteger, kReal, kBool, kNone, kText, kReal, kReal, kReal));
}

TEST(PlainFx, AnEscapedNameIsTheSameName) {
  EXPECT_THAT(node_names(read(document(call("caf\\u00e9", "") + "," + call("b", R"({"node": "café"})")))),
              ElementsAre("café", "b"));
}

TEST(PlainFx, SortsANodeThatComesBeforeItsInput) {
  EXPECT_THAT(node_names(read(document(call("b", R"({"node": "a"})") + "," + call("c", "") + "," + call("a", "")))),
              ElementsAre("a", "b", "c"));
}

TEST(PlainFx, AValueThatLacksAPartIsUnknown) {
  const Graph graph = read(document(R"({"name": "x", "op": "placeholder", "value": {"dtype": "float32"}})"));
  EXPECT_EQ(graph.values[ValueId(0)].kind, ValueKind::kUnknown);
}

TEST(PlainFx, BrokenGraphsNameTheNodeAndTheCause) {
  EXPECT_EQ(error(document(call("add", "") + "," + call("b", R"({"node": "ad"})"))),
            "node 'b': it reads 'ad', which no node defines; did you mean 'add' or 'b'?");
  EXPECT_THAT(error(document(call("a", R"({"node": "b"})") + "," + call("b", R"({"node": "a"})"))), HasSubstr("cycle"));
  EXPECT_THAT(error(document(call("a", R"({"node": "a"})"))), HasSubstr("cycle"));
  EXPECT_THAT(error(document(call("a", "") + "," + call("a", ""))), HasSubstr("'a' is defined twice"));
  EXPECT_THAT(error(document(R"({"name": "a", "op": "call", "target": "f"})")), HasSubstr("six opcodes"));
  EXPECT_THAT(error(document(call("a", R"({"nod": "a"})"))), HasSubstr("the key 'nod'"));
}

TEST(PlainFx, BadWeightsAreRefused) {
  const auto weight = [](const std::string& members) {
    return error(document("", R"(, "weights": [{"name": "w", )" + members + "}]"));
  };
  EXPECT_THAT(weight(R"("dtype": "float33", "shape": [1])"), HasSubstr("'float33' is not a PyTorch dtype"));
  EXPECT_THAT(weight(R"("dtype": "float32", "shape": [-1])"), HasSubstr("-1 is negative"));
  EXPECT_THAT(weight(R"("dtype": "float32", "shape": [1, 1], "stride": [1])"), HasSubstr("2 sizes but 1 strides"));
  EXPECT_THAT(weight(R"("tied_to": "v")"), HasSubstr("'v', which is no weight"));
}

TEST(PlainFx, BrokenJsonGivesTheLineAndColumn) {
  EXPECT_THAT(error("{\"fx_graph_version\": 1,\n \"nodes\": 3}"), HasSubstr("line 2, column 11: expected an array"));
  EXPECT_THAT(error(document("") + "{}"), HasSubstr("more text follows"));
  EXPECT_THAT(error("{\"fx_graph_version\": 1, \"nodes\": [{\"name\": \"\xE9\"}]}"),
              HasSubstr("column 45: the text is not UTF-8"));
}

TEST(PlainFx, ATextCutAnywhereSaysSo) {
  const std::string whole = test::source_file("data/examples/plain-fx.json");
  for (size_t size = 1; size < whole.rfind('}'); ++size)
    EXPECT_THAT(error(whole.substr(0, size)), HasSubstr("cut short"));
}

TEST(PlainFx, AnotherVersionIsTheCauseOfAnythingElse) {
  EXPECT_THAT(error(R"({"nodes": {"new": "layout"}, "fx_graph_version": 2})"), HasSubstr("version 2 is not known"));
}

}  // namespace
}  // namespace fxfit
