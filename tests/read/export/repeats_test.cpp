#include <gmock/gmock.h>

#include "read/export/export_program.h"
#include "read/export/pt2_extras.h"
#include "support/errors.h"

namespace fxfit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string tensor(const std::string& name) { return R"({"as_tensor": {"name": ")" + name + R"("}})"; }

// `modules` are the paths of its calls, outermost first.
std::string call(const std::string& result, const std::vector<std::string>& operands,
                 const std::vector<std::string>& modules, const std::string& op = "aten.f.default") {
  std::string inputs;
  std::string stack = "L__self__,,m.Model";
  for (const std::string& name : operands) inputs += (inputs.empty() ? "" : ",") + (R"({"arg": )" + tensor(name) + "}");
  for (const std::string& path : modules) stack += fmt::format(";{0},{0},m.Part", path);
  return fmt::format(R"({{"target": "torch.ops.{}", "inputs": [{}], "outputs": [{}], )"
                     R"("metadata": {{"nn_module_stack": "{}"}}}})",
                     op, inputs, tensor(result), stack);
}

// Layer "a" is traced, "b" is a stand-in, and a head follows.
Graph short_export(std::string extra, const std::string& first_result = "linear") {
  const std::string nodes = call(first_result, {"x", "p_a"}, {"a", "a.fc"}) + "," +
                            call("add_1", {"x", first_result}, {"a"}) + "," + call("neg", {"add_1"}, {"a"}) + "," +
                            call("repeated", {"neg"}, {"b"}, "fxfit.repeat_layer.default") + "," +
                            call("out", {"repeated"}, {"head"});
  std::string program = R"({"schema_version": {"major": 8}, "graph_module": {"graph": {"inputs": [)" + tensor("p_a") +
                        "," + tensor("p_b") + "," + tensor("x") + R"(], "outputs": [)" + tensor("out") +
                        R"(], "nodes": [)" + nodes + R"(]}, "signature": {"input_specs": [
      {"parameter": {"parameter_name": "a.fc.weight"}}, {"parameter": {"parameter_name": "b.fc.weight"}},
      {"user_input": {}}]}}})";
  Graph graph = read_export_program(PaddedText::of(program));
  read_fxfit_extra(PaddedText::of(extra), graph);
  return graph;
}

std::string extra(const std::string& nodes = "0, 1, 2", const std::string& operands = R"("x")",
                  const std::string& module = "b.fc") {
  return R"({"modules": [{"name": ")" + module + R"("}], "repeats": [{"module": "a", "nodes": [)" + nodes +
         R"(], "operands": [)" + operands + R"(], "results": ["neg"],
         "copies": [{"node": 3, "name_shifts": {"linear": 1, "add": 2, "neg": 1}}]}]})";
}

// "module: node(operands) until node".
std::vector<std::string> listing(const Graph& graph) {
  std::vector<std::string> lines;
  for (const Node& node : graph.main.nodes) {
    if (node.kind != NodeKind::kOperator) continue;
    const Value& result = graph.values[graph.main.results_of(node)[0]];
    std::string line = fmt::format("{}: {} <-", graph.path_of(node.call), graph.strings[result.name]);
    for_each_value(graph.main.arguments_of(node),
                   [&](ValueId value) { line += fmt::format(" {}", graph.name_of(value)); });
    if (result.held_until) line += fmt::format(", until {}", graph.strings[graph.main.nodes[result.held_until].name]);
    lines.push_back(line);
  }
  return lines;
}

TEST(Repeats, ACopyHasItsOwnWeightsModulesNamesAndLocals) {
  const Graph graph = short_export(R"({"held_until": {"linear": 2}, )" + extra().substr(1));
  EXPECT_THAT(listing(graph),
              ElementsAre("a.fc: linear <- x p_a, until neg", "a: add_1 <- x linear", "a: neg <- add_1, until neg_1",
                          "b.fc: linear_1 <- neg p_b, until neg_1", "b: add_3 <- neg linear_1",
                          "b: neg_1 <- add_3, until neg_1", "head: out <- neg_1"));
}

TEST(Repeats, CallsAreNumberedInTheOrderInWhichTheyRun) {
  const Graph graph = short_export(extra());
  std::vector<std::string> calls;
  for (CallId id : graph.calls.ids()) {
    calls.push_back(fmt::format("{}>{}", graph.path_of(graph.calls[id].parent), graph.path_of(id)));
  }
  EXPECT_THAT(calls, ElementsAre(">a", "a>a.fc", ">b", "b>b.fc", ">head"));
}

TEST(Repeats, OneThatDoesNotFitTheProgramIsRefused) {
  const auto error = [](const std::string& text) { return test::error_from([&] { short_export(text); }); };
  EXPECT_THAT(error(extra("0, 1, 2", "")), HasSubstr("node 'repeated' is no call like that of 'a'"));
  EXPECT_THAT(error(extra("")), HasSubstr("is no call like"));
  EXPECT_THAT(error(extra("0, 1, 2", R"("x")", "other")), HasSubstr("the program has no 'b.fc'"));
  EXPECT_THAT(error(extra("0, 1")), HasSubstr("which no node defines"));
  EXPECT_THAT(error(extra("0, 1, 2, 2")), HasSubstr("defined twice"));
}

TEST(Repeats, ASmallFileCannotAskForAHugeGraph) {
  std::string nodes = "0";
  for (int count = 0; count < 2000; ++count) nodes += ",0";
  EXPECT_THAT(test::error_from([&] { short_export(extra(nodes), std::string(50'000, 'n')); }),
              HasSubstr("the copies take more than 64 MiB"));
}

}  // namespace
}  // namespace fxfit
