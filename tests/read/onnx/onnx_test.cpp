#include "read/onnx/onnx.h"
#include "read/onnx/proto/looks_like_onnx.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include "onnx_models.h"
#include "support/errors.h"
#include "support/files.h"

// Last, as its MAP_TYPE macro is also a name in ONNX's parser.
#include <sys/mman.h>

namespace fxfit::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;

constexpr std::string_view kRelu = "g (float[2] x) => (float[2] y) { y = Relu(x) }";

onnx::TensorProto& add_weight(onnx::GraphProto& graph, const std::string& name, int type, int64_t size) {
  onnx::TensorProto& weight = *graph.add_initializer();
  weight.set_name(name);
  weight.set_data_type(type);
  weight.add_dims(size);
  return weight;
}

std::vector<std::string> node_names(const Graph& graph, const Body& body) {
  std::vector<std::string> names;
  for (const Node& node : body.nodes) names.emplace_back(graph.strings[node.name]);
  return names;
}

std::vector<std::string> values_read(const Graph& graph, const Body& body, size_t node) {
  std::vector<std::string> names;
  for_each_value(body.arguments_of(body.nodes[NodeId(node)]),
                 [&](ValueId id) { names.emplace_back(graph.name_of(id)); });
  return names;
}

std::vector<std::string> call_paths(const Graph& graph) {
  std::vector<std::string> paths;
  for (CallId call : graph.calls.ids()) paths.emplace_back(graph.path_of(call));
  return paths;
}

Graph with_node_names(const std::vector<std::string>& names, const std::string& weight = "w") {
  onnx::ModelProto model = onnx_model(kRelu);
  add_weight(*model.mutable_graph(), weight, onnx::TensorProto::FLOAT, 1);
  for (const std::string& name : names) {
    onnx::NodeProto& node = *model.mutable_graph()->add_node();
    node.set_op_type("Relu");
    node.set_name(name);
  }
  return graph_of(model);
}

std::string error_of(const onnx::ModelProto& model) {
  return error_from([&] { graph_of(model); });
}

TEST(Onnx, IsToldFromTextAndTensors) {
  const std::string model = source_file("tests/fixtures/dynamo.onnx");
  for (size_t length = 2; length < 200; ++length) EXPECT_TRUE(looks_like_onnx(model.substr(0, length))) << length;
  onnx::GraphProto holder;
  onnx::TensorProto& tensor = add_weight(holder, "t", onnx::TensorProto::FLOAT, 3);
  EXPECT_FALSE(looks_like_onnx(tensor.SerializeAsString()));
  tensor.add_dims(4);
  EXPECT_FALSE(looks_like_onnx(tensor.SerializeAsString()));
  for (std::string_view other : {"", "{}", "\n\n text", "PK\3\4", "\b\b\b\b\b\b\b\b"})
    EXPECT_FALSE(looks_like_onnx(other));
}

TEST(Onnx, EveryCutIsAnErrorWithAPlace) {
  const std::string model = onnx_model(kRelu).SerializeAsString();
  const size_t last_opset_bytes = onnx_model(kRelu).opset_import(1).ByteSizeLong() + 2;
  for (size_t length = 0; length < model.size(); ++length) {
    if (length == model.size() - last_opset_bytes) continue;  // A whole model, less an import that it does not use.
    EXPECT_THAT(error_from([&] { read_onnx(model.substr(0, length)); }), testing::MatchesRegex("byte .*cut short.*"));
  }
}

TEST(Onnx, MapsNodesInputsAndAttributes) {
  const Graph graph = graph_of(onnx_model(
      "g (float[2] x, float w = {1.0}) => (float[2] output) { output = local.Op <z = 1, a = [2, 3]> (x, , w) }"));
  EXPECT_THAT(node_names(graph, graph.main), ElementsAre("x", "output_1", "output"));
  EXPECT_EQ(graph.user_inputs.size(), 1);
  const Node& node = graph.main.nodes[NodeId(1)];
  EXPECT_EQ(graph.name_of(node.op), "local.Op");
  std::vector<std::pair<ArgumentKind, std::string_view>> arguments;
  for_each_outermost(graph.main.arguments_of(node), [&](const Argument& argument) {
    arguments.emplace_back(argument.kind, graph.strings[argument.name]);
  });
  using enum ArgumentKind;
  using testing::Pair;
  EXPECT_THAT(arguments,
              ElementsAre(Pair(kValue, ""), Pair(kNone, ""), Pair(kValue, ""), Pair(kList, "a"), Pair(kInteger, "z")));
}

TEST(Onnx, SizesWeightsFromDimsAndType) {
  constexpr int kInt4 = 22;
  onnx::ModelProto model = onnx_model(kRelu);
  onnx::GraphProto& proto = *model.mutable_graph();
  add_weight(proto, "outside", kInt4, 7).set_data_location(onnx::TensorProto::EXTERNAL);
  add_weight(proto, "words", onnx::TensorProto::STRING, 2);
  onnx::SparseTensorProto& sparse = *proto.add_sparse_initializer();
  sparse.add_dims(100);
  sparse.mutable_values()->set_name("sparse");
  sparse.mutable_values()->set_data_type(onnx::TensorProto::FLOAT16);
  const Graph graph = graph_of(model);
  EXPECT_EQ(graph.weights.size(), 3);
  EXPECT_EQ(type_of(graph, "outside"), "packed_int4[7]");
  EXPECT_EQ(type_of(graph, "words"), "unknown[2]");
  EXPECT_EQ(type_of(graph, "sparse"), "float16[100]");
}

TEST(Onnx, NeverTouchesLargeTensorData) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  onnx::ModelProto model = onnx_model(kRelu);
  add_weight(*model.mutable_graph(), "w", onnx::TensorProto::UINT8, static_cast<int64_t>(8 * page))
      .set_raw_data(std::string(8 * page, 'w'));
  const std::string bytes = model.SerializeAsString();
  auto* mapping =
      static_cast<char*>(mmap(nullptr, bytes.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::ranges::copy(bytes, mapping);
  ASSERT_EQ(mprotect(mapping + page, 7 * page, PROT_NONE), 0);
  EXPECT_EQ(type_of(read_onnx({mapping, bytes.size()}), "w"), fmt::format("uint8[{}]", 8 * page));
  munmap(mapping, bytes.size());
}

TEST(Onnx, SortsNodesAndRefusesBrokenGraphs) {
  const Graph graph = graph_of(onnx_model("g (float x) => (float b) { b = Relu(a) a = Relu(x) }"));
  EXPECT_THAT(node_names(graph, graph.main), ElementsAre("x", "a", "b", "output"));
  EXPECT_THAT(error_of(onnx_model("g (float x) => (float b) { b = Relu(a) a = Relu(b) }")), HasSubstr("cycle"));
  EXPECT_EQ(error_of(onnx_model("g (float x) => (float b) { b = Relu(a) }")),
            "node 'b': it reads 'a', which is no input, initializer or node output");
  EXPECT_EQ(error_of(onnx_model("g (float x) => (float x) { x = Relu(x) }")),
            "node 'x': the name 'x' is defined twice");
  onnx::ModelProto model = onnx_model(kRelu);
  add_weight(*model.mutable_graph(), "w", onnx::TensorProto::FLOAT, -2);
  EXPECT_EQ(error_of(model), "initializer 'w': the size -2 is negative");
}

TEST(Onnx, HolderReadsWhatItsBodiesCapture) {
  const Graph graph = graph_of(onnx_model(R"(g (bool c, float[2] x, float w = {1.0}) => (float[2] y) {
    y = If(c) <then_branch = t () => (float[2] a) {
                 a = If(c) <then_branch = u () => (float[2] b) { b = Add(x, w) },
                            else_branch = v () => (float[2] d) { d = Neg(x) }> },
               else_branch = e () => (float[2] f) { f = Neg(x) }> })"));
  ASSERT_EQ(graph.nested.size(), 4);
  EXPECT_THAT(values_read(graph, graph.nested[BodyId(0)], 0), ElementsAre("x", "w"));
  EXPECT_THAT(values_read(graph, graph.nested[BodyId(2)], 0), ElementsAre("c", "w", "x"));
  EXPECT_THAT(values_read(graph, graph.main, 2), ElementsAre("c", "w", "c", "x"));
}

TEST(Onnx, RefusesDeepGraphs) {
  onnx::ModelProto model = onnx_model(kRelu);
  onnx::GraphProto* graph = model.mutable_graph();
  for (int depth = 0; depth < 25; ++depth) graph = graph->add_node()->add_attribute()->mutable_g();
  EXPECT_THAT(error_of(model), HasSubstr("graphs are nested more than 24 deep"));
}

TEST(Onnx, InlinesFunctionsWithTheirAttributes) {
  const Graph graph = inferred(R"(g (float[2,3] x) => (float z) { y = local.F <n = 0> (x) z = local.F <n = 1> (y) }
    <domain: "local", opset_import: ["" : 17]>
    F <n> (a) => (b) { t = Concat <axis : int = @n> (a, a) b = Relu(t) })");
  EXPECT_THAT(node_names(graph, graph.main),
              ElementsAre("x", "F:Concat", "F:Relu", "F:Concat_1", "F:Relu_1", "output"));
  EXPECT_EQ(type_of(graph, "t@1"), "float32[4,3]");
  EXPECT_EQ(type_of(graph, "z"), "float32[4,6]");
}

TEST(Onnx, RefusesFunctionsThatGrowWithoutBound) {
  constexpr std::string_view kHeader = R"(<domain: "local", opset_import: ["local" : 1]>)";
  std::string text = "g (float x) => (float y) { y = local.F0(x) }";
  EXPECT_THAT(error_of(onnx_model(fmt::format("{} {} F0 (a) => (b) {{ b = local.F0(a) }}", text, kHeader))),
              HasSubstr("a function calls itself"));
  const std::string name(10'000, 't');
  for (int level = 0; level < 20; ++level) {
    text += fmt::format("{0} F{1} (a) => (b) {{ {3} = local.F{2}(a) b = local.F{2}({3}) }}", kHeader, level, level + 1,
                        name);
  }
  EXPECT_THAT(error_of(onnx_model(text)), HasSubstr("functions expand to more than"));
}

TEST(OnnxModules, NumberedChildrenRepeatTheirContainer) {
  const Graph graph = with_node_names({"/net/net.0/net.0.1/Relu", "/net/net.0/blocks.2/up/Relu", "/Relu", "Relu_7"});
  EXPECT_THAT(call_paths(graph), ElementsAre("net", "net.0", "net.0.1", "net.0.blocks.2", "net.0.blocks.2.up"));
  EXPECT_EQ(graph.modules.size(), graph.calls.size() + 2);  // The root, and net.0.blocks.
}

TEST(OnnxModules, SuffixMarksARepeatedCall) {
  EXPECT_THAT(call_paths(with_node_names({"/b/up/Relu", "/b/Add", "/b/up_1/Relu", "/b_1/Add"})),
              ElementsAre("b", "b.up", "b", "b.up"));
  EXPECT_THAT(call_paths(with_node_names({"/b/act/Relu", "/b/Add", "/b/act_1/Relu"})),
              ElementsAre("b", "b.act", "b.act"));
}

TEST(OnnxModules, SuffixCanBePartOfAName) {
  EXPECT_THAT(call_paths(with_node_names({"/ln_1/Relu", "/ln_2/Relu"})), ElementsAre("ln_1", "ln_2"));
  EXPECT_THAT(call_paths(with_node_names({"/fc/Relu", "/fc_1/Relu"}, "fc_1.bias")), ElementsAre("fc", "fc_1"));
}

TEST(OnnxModules, BothExportersGiveTheSameCalls) {
  const Graph dynamo = read_onnx(source_file("tests/fixtures/dynamo.onnx"));
  EXPECT_EQ(call_paths(dynamo), call_paths(read_onnx(source_file("tests/fixtures/torchscript.onnx"))));
  EXPECT_THAT(call_paths(dynamo), IsSupersetOf({"layers.0", "layers.1.ln_1", "layers.1.mlp.2"}));
  EXPECT_EQ(dynamo.strings[dynamo.classes_of(dynamo.calls[CallId(0)].module)[0]], "Block");
  EXPECT_EQ(dynamo.strings[dynamo.classes_of(ModuleId(0))[0]], "Stack");
}

}  // namespace
}  // namespace fxfit::test
