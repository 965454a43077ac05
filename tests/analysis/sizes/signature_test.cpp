#include "analysis/sizes/signature.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include <random>

#include "analysis/loose_calls.h"
#include "read/export/tree_spec.h"
#include "support/errors.h"

namespace fxfit {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Texts = std::vector<std::string>;

constexpr const char* kLeaf = R"({"type": null, "context": null, "children_spec": []})";

std::string tree(std::string_view type, const std::string& context, const Texts& children) {
  return fmt::format(R"({{"type": "{}", "context": "{}", "children_spec": [{}]}})", type,
                     absl::StrReplaceAll(context, {{"\\", "\\\\"}, {"\"", "\\\""}}), absl::StrJoin(children, ", "));
}
std::string tuple(const Texts& children) { return tree("builtins.tuple", "null", children); }
std::string dict(const std::string& keys, const Texts& children) { return tree("builtins.dict", keys, children); }
std::string spec(const std::string& root) { return "[1, " + root + "]"; }
std::string no_inputs() { return spec(tuple({tuple({}), dict("[]", {})})); }

CallSignature read_outputs(const std::string& out_spec) {
  return read_call_signature(no_inputs(), out_spec, {}, {{"Pair", {"key", "value"}}});
}

Texts output_names(const std::string& root) {
  Graph graph;
  graph.signature = read_outputs(spec(root));
  return name_signature(graph).outputs;
}

TEST(TreeSpec, StoresEqualSubtreesOnce) {
  const std::string pair = dict(R"(["a", "b"])", {kLeaf, kLeaf});
  const CallSignature signature = read_outputs(spec(tuple({pair, pair, dict(R"(["a", "c"])", {kLeaf, kLeaf})})));
  const std::vector<TreeId>& children = signature.trees[signature.outputs].children;
  EXPECT_EQ(children[0], children[1]);
  EXPECT_NE(children[0], children[2]);
  EXPECT_THAT(signature.trees[children[2]].children, ElementsAre(kTreeLeaf, kTreeLeaf));
}

TEST(TreeSpec, NamesTheCauseOfABadSpec) {
  const auto error = [](const std::string& text) { return test::error_from([&] { read_outputs(text); }); };
  EXPECT_THAT(error(""), HasSubstr("out_spec: it is not valid JSON"));
  EXPECT_THAT(error("[1]"), HasSubstr("not a pair of a protocol number and a tree"));
  EXPECT_THAT(error("[2, {}]"), HasSubstr("its protocol is 2"));
  EXPECT_THAT(error("[1, 3]"), HasSubstr("has no 'type'"));
  EXPECT_THAT(error(R"([1, {"type": "x"}])"), HasSubstr("has no 'children_spec'"));
  EXPECT_EQ(test::error_from([] {
              read_call_signature(spec(tuple({kLeaf, kLeaf})), spec(kLeaf), {}, {});
            }),
            "in_spec: it is not a pair of positional and keyword arguments");
}

TEST(TreeSpec, LimitsNesting) {
  const auto error = [](int depth) {
    std::string root = kLeaf;
    while (depth-- > 0) root = tuple({root});
    return test::error_from([&] { output_names(root); });
  };
  EXPECT_EQ(error(128), "(no error)");
  EXPECT_EQ(error(129), "out_spec: it is nested more than 128 deep");
  EXPECT_EQ(error(600), "out_spec: it is nested more than 128 deep");
}

TEST(Signature, NamesOutputsByTheirPaths) {
  EXPECT_THAT(output_names(kLeaf), ElementsAre("output"));
  EXPECT_THAT(output_names(tuple({tuple({}), kLeaf})), ElementsAre("output[1]"));
  const std::string past = tuple({tree("collections.namedtuple", "Pair", {kLeaf, kLeaf})});
  EXPECT_THAT(output_names(tree("ModelOutput", R"(["logits", "past"])", {kLeaf, past})),
              ElementsAre("logits", "past[0].key", "past[0].value"));
  EXPECT_THAT(output_names(tuple({tree("Dataclass", R"([["a"], ["absent"]])", {kLeaf})})), ElementsAre("output[0].a"));
}

TEST(Signature, WritesOddKeysAsPythonDoes) {
  EXPECT_THAT(output_names(dict(R"(["a.b", "it's", "", 3, null, true, [1, 2]])", Texts(7, kLeaf))),
              ElementsAre("output['a.b']", R"(output['it\'s'])", "output['']", "output[3]", "output[None]",
                          "output[True]", "output[(1, 2)]"));
}

TEST(Signature, GoesByPositionWhereAContextHasNoKeys) {
  for (const char* context : {"not JSON", "5", "[2]", R"(["a", "b"])", "{}"}) {
    EXPECT_THAT(output_names(tree("Custom", context, {kLeaf})), ElementsAre("output[0]")) << context;
  }
  EXPECT_THAT(output_names(tree("collections.namedtuple", "Other", {kLeaf})), ElementsAre("output[0]"));
}

TEST(Signature, RefusesAnOverlongName) {
  const std::string keys = fmt::format(R"(["{}"])", std::string(5000, 'k'));
  EXPECT_THAT(test::error_from([&] { output_names(dict(keys, {kLeaf})); }), HasSubstr("longer than 4096 bytes"));
}

std::string random_tree(std::mt19937& random, const std::string& path, int depth, Texts& leaves) {
  if (depth == 0 || random() % 4 == 0) {
    leaves.push_back(path);
    return kLeaf;
  }
  const bool is_dict = random() % 2 == 0;
  Texts keys;
  Texts children;
  for (size_t left = random() % 4; left > 0; --left) {
    keys.push_back(fmt::format(R"("{}")", left));
    const std::string below =
        is_dict ? fmt::format("{}['{}']", path, left) : fmt::format("{}[{}]", path, children.size());
    children.push_back(random_tree(random, below, depth - 1, leaves));
  }
  return is_dict ? dict("[" + absl::StrJoin(keys, ",") + "]", children) : tuple(children);
}

TEST(Signature, LeavesOfRandomTreesComeBackInOrder) {
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    Texts leaves;
    const std::string root = random_tree(random, "output", 5, leaves);
    ASSERT_EQ(output_names(root), leaves) << root;
  }
}

class SignatureInputs : public testing::Test, public test::LooseCalls {
 protected:
  Argument named_value(std::string_view name) { return value({.name = builder.intern(name)}); }

  Texts input_names(const Texts& parameters) {
    const std::string root = tuple({tuple({kLeaf, tuple({kLeaf}), kLeaf}), dict(R"(["mask"])", {kLeaf})});
    graph.signature = read_call_signature(spec(root), spec(kLeaf), parameters, {});
    return name_signature(graph).inputs;
  }
};

TEST_F(SignatureInputs, ComeFromParametersOrElseFromPlaceholders) {
  graph.user_inputs = {named_value("x_1").value(), named_value("y_0").value(), {}, named_value("mask_1").value()};
  EXPECT_THAT(input_names({"x", "y", "scale", "mask"}), ElementsAre("x", "y[0]", "scale", "mask"));
  EXPECT_THAT(input_names({}), ElementsAre("x_1", "args[1][0]", "args[2]", "mask"));
}

TEST_F(SignatureInputs, MustBeAsManyAsTheGraphHas) {
  EXPECT_EQ(test::error_from([&] { input_names({}); }), "in_spec has 4 leaves, but the graph has 0 user inputs");
}

TEST_F(SignatureInputs, WithoutTreesValuesGoByTheirNamesOrKeys) {
  const Argument y = named_value("y");
  graph.user_inputs = {named_value("x").value()};
  const Entries keyed = list({named("logits", y), named("past", list({kNone, y}))}, ArgumentKind::kDict);
  call("output", {list({y, kNone, keyed})}).kind = NodeKind::kOutput;
  call("output", {keyed}).kind = NodeKind::kOutput;
  const SignatureNames names = name_signature(graph);
  EXPECT_THAT(names.inputs, ElementsAre("x"));
  EXPECT_THAT(names.outputs, ElementsAre("y", "output[2]['logits']", "output[2]['past'][1]", "logits", "past[1]"));
}

}  // namespace
}  // namespace fxfit
