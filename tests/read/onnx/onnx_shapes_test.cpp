#include <gmock/gmock.h>

#include <random>

#include "onnx_models.h"
#include "support/errors.h"
#include "support/files.h"

namespace fxfit::test {
namespace {

using testing::HasSubstr;

onnx::TensorShapeProto& shape_of(onnx::ValueInfoProto& value) {
  return *value.mutable_type()->mutable_tensor_type()->mutable_shape();
}

Graph with_output_size(const std::string& dim_param) {
  onnx::ModelProto model = onnx_model("g (float[b,s] x) => (float[1] y) { y = local.Op(x) }");
  shape_of(*model.mutable_graph()->mutable_output(0)).mutable_dim(0)->set_dim_param(dim_param);
  return graph_of(model);
}

TEST(OnnxDimParam, IsArithmetic) {
  const std::map<std::string, int> cases = {
      {"b*s", 21}, {"s + 1", 8}, {"2*b*(s - 1)", 36}, {"((s - 1)//2) + 1", 4}, {"Max(1, s - b)", 4}, {"-b + 2*s", 11}};
  for (const auto& [text, size] : cases) {
    const Graph graph = with_output_size(text);
    EXPECT_EQ(type_of(graph, "y", {{"b", 3}, {"s", 7}}), fmt::format("float32[{}]", size)) << text;
    EXPECT_EQ(graph.expressions.symbols.size(), 2) << text;
  }
}

TEST(OnnxDimParam, OtherTextIsOneNameOrUnknown) {
  EXPECT_EQ(type_of(with_output_size("found boxes"), "y", {{"found boxes", 9}}), "float32[9]");
  EXPECT_EQ(type_of(with_output_size("u0 + s"), "y", {{"u0", 2}, {"s", 7}}), "float32[9]");
  for (const char* text : {"unk__3", "?", "Mystery(s)"}) EXPECT_EQ(type_of(with_output_size(text), "y"), "float32[?]");
  EXPECT_THAT(error_from([] { with_output_size(std::string(1000, '(')); }), HasSubstr("nested more than"));
}

TEST(OnnxDimParam, AHyphenJoinsANameUnlessBothSidesAreSizes) {
  EXPECT_EQ(type_of(with_output_size("batch-size"), "y", {{"batch-size", 9}}), "float32[9]");
  EXPECT_EQ(type_of(with_output_size("s-b"), "y", {{"b", 3}, {"s", 7}}), "float32[4]");
}

TEST(OnnxDimParam, EveryInputSizeCanBeBound) {
  const Graph graph = inferred("g (float[?,unk__1] x) => (float y) { y = Relu(x) }");
  EXPECT_EQ(type_of(graph, "y", {{"x_dim_0", 2}, {"unk__1", 3}}), "float32[2,3]");
}

TEST(OnnxInference, FollowsShapeArithmetic) {
  const Graph graph = graph_of(onnx_model(R"(g (float[b,s,8] x) => (float[made_up,other] y) {
    shape = Shape(x)
    one = Constant <value_ints = [1]> ()
    rest = Constant <value_ints = [-1]> ()
    length = Gather(shape, one)
    doubled = Add(length, length)
    target = Concat <axis = 0> (doubled, rest)
    y = Reshape(x, target)
    tail = Slice(x, one, doubled, one)
    joined = Concat <axis = 1> (x, tail) })"));
  EXPECT_EQ(type_of(graph, "y", {{"b", 3}, {"s", 7}}), "float32[14,12]");
  EXPECT_EQ(type_of(graph, "joined", {{"b", 3}, {"s", 7}}), "float32[3,13,8]");
  EXPECT_EQ(graph.expressions.symbols.size(), 2);
  EXPECT_EQ(graph.missing_sizes_advice, "");
}

TEST(OnnxInference, SlidesWindowsOverSymbolicSizes) {
  const Graph graph = inferred(R"(g (float[1,3,h,h] x, float[4,3,3,3] w) => (float z) {
    y = Conv <strides = [2, 1], pads = [1, 0, 1, 0]> (x, w)
    z, indices = MaxPool <kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1> (y) })");
  EXPECT_EQ(type_of(graph, "y", {{"h", 20}}), "float32[1,4,10,18]");
  EXPECT_EQ(type_of(graph, "indices", {{"h", 20}}), "int64[1,4,5,9]");
}

TEST(OnnxInference, KnowsEverySizeInBothExportersFiles) {
  for (const char* name : {"tests/fixtures/dynamo.onnx", "tests/fixtures/torchscript.onnx"}) {
    const Graph graph = read_onnx(source_file(name));
    EXPECT_EQ(graph.missing_sizes_advice, "") << name;
    const ValueId output = graph.main.arguments_of(graph.main.nodes.back())[0].value();
    EXPECT_EQ(type_of(graph, graph.name_of(output), {{"batch", 3}, {"seq", 7}}), "float32[21,8]") << name;
  }
}

TEST(OnnxInference, NeverGuesses) {
  const Graph graph =
      inferred("g (float[4] x) => (float y) { y = NonZero(x) s = SequenceConstruct(x) z = local.Op(x) }");
  EXPECT_THAT(type_of(graph, "y"), testing::EndsWith("?]"));
  EXPECT_EQ(type_of(graph, "s"), "unknown");
  EXPECT_EQ(type_of(graph, "z"), "unknown");
  EXPECT_THAT(graph.missing_sizes_advice, HasSubstr("'y', from NonZero"));
}

TEST(OnnxInference, SaysHowToAddShapesAboveTheLibrarysOpset) {
  const Graph graph = inferred("g (float[4] x) => (float y) { y = Relu(x) }", 99);
  EXPECT_EQ(type_of(graph, "y"), "unknown");
  EXPECT_THAT(graph.missing_sizes_advice, HasSubstr("onnx-shape-inference MODEL.onnx"));
}

TEST(OnnxInference, BranchesMustAgreeOnASize) {
  const Graph graph = inferred(R"(g (bool c, float[2,3] x) => (float y) {
    y = If(c) <then_branch = t () => (float[?,?] a) { a = Relu(x) },
               else_branch = e () => (float[?,?] b) { b = Concat <axis = 1> (x, x) }> })");
  EXPECT_EQ(type_of(graph, "y"), "float32[2,?]");
}

TEST(OnnxInference, LoopThatGrowsIsNotSizedByItsFirstRun) {
  const auto loop = [](std::string_view step) {
    return inferred(fmt::format(R"(g (float[3] x) => (float y, float all) {{
      n = Constant <value_int = 5> ()
      y, all = Loop(n, , x) <body = b (int64 i, bool c, float[?] v) => (bool d, float[?] w, float[?] each) {{
        d = Identity(c) w = {} each = Neg(v) }}> }})",
                                step));
  };
  EXPECT_EQ(type_of(loop("Relu(v)"), "y"), "float32[3]");
  EXPECT_EQ(type_of(loop("Relu(v)"), "all"), "float32[5,3]");
  EXPECT_EQ(type_of(loop("Concat <axis = 0> (v, v)"), "y"), "float32[?]");
  EXPECT_EQ(type_of(loop("Concat <axis = 0> (v, v)"), "each"), "float32[?]");
}

TEST(OnnxInference, LeavesUnknownWhatCrashesTheLibrary) {
  const std::vector<std::pair<int, std::string>> nodes = {
      {13, "y = DepthToSpace <blocksize = 4294967296> (x)"},
      {13, "y = GatherND <batch_dims = -100> (x, i)"},
      {6, "y = Gemm(i, i, i)"},
      {3, "y = GRU(i, x, x)"},
      {17, "y, mean = LayerNormalization <axis = -5> (x, x)"},
      {11, "y = MaxUnpool <kernel_shape = [2, 2]> (x, i)"},
      {17, "y = STFT(i, i)"},
      {13, "zero = Constant <value_int = 0> () y = SplitToSequence(x, zero)"},
      {17, "y = Conv <strides = [0, 0]> (x, x)"},
      {17, "y = Scan <num_scan_inputs = 2147483647, body = b () => () {}> (x)"},
  };
  for (const auto& [opset, node] : nodes) {
    const Graph graph = inferred(fmt::format("g (float[1,8,2,2] x, int64[2] i) => (float y) {{ {} }}", node), opset);
    EXPECT_EQ(type_of(graph, "y"), "unknown") << node;
  }
}

TEST(OnnxInference, DamagedFileGivesAGraphOrAnError) {
  const std::string original = source_file("tests/fixtures/torchscript.onnx");
  std::mt19937 random(1);
  int graphs = 0;
  for (int round = 0; round < 200; ++round) {
    std::string bytes = original;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    graphs += error_from([&] { read_onnx(bytes); }) == "(no error)" ? 1 : 0;
  }
  EXPECT_GT(graphs, 0);
  EXPECT_LT(graphs, 200);
}

}  // namespace
}  // namespace fxfit::test
