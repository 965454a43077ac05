#include "read/export/tree_spec.h"

#include <simdjson.h>

#include <algorithm>
#include <array>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"
#include "fxfit/model/tree_spec_builder.h"

namespace fxfit {
namespace {

namespace dom = simdjson::dom;
using NamedTupleFields = std::map<std::string, std::vector<std::string>>;

constexpr int64_t kProtocol = 1;
constexpr std::array<std::string_view, 4> kMappingTypes = {"builtins.dict", "collections.OrderedDict",
                                                           "collections.defaultdict",
                                                           "torch.fx.immutable_collections.immutable_dict"};

[[noreturn]] void fail_nesting() { fail("it is nested more than {} deep", limits::kNesting); }

// A dict key that is no string. JSON has turned a tuple into an array, and an enum's member into an object.
std::string python_literal(dom::element key) {
  if (key.is_null()) return "None";
  if (key.is_bool()) return key.get_bool().value_unsafe() ? "True" : "False";
  if (dom::array items; key.get(items) == simdjson::SUCCESS) {
    std::string text;
    for (dom::element item : items) text += (text.empty() ? "" : ", ") + python_literal(item);
    return fmt::format("({}{})", text, items.size() == 1 ? "," : "");
  }
  std::string_view type;
  std::string_view member;
  if (key["fqn"].get(type) == simdjson::SUCCESS && key["name"].get(member) == simdjson::SUCCESS) {
    return fmt::format("{}.{}", last_component(type.substr(type.find(':') + 1)), member);
  }
  return simdjson::minify(key);
}

std::vector<TreeKey> mapping_keys(dom::array keys) {
  std::vector<TreeKey> read;
  for (dom::element key : keys) {
    read.push_back(key.is_string() ? TreeKey{TreeKeyKind::kText, std::string(key.get_string().value_unsafe())}
                                   : TreeKey{TreeKeyKind::kLiteral, python_literal(key)});
  }
  return read;
}

// A dataclass lists the fields that it holds, and then those that were None.
std::vector<TreeKey> field_keys(dom::array context) {
  dom::array fields;
  if (context.at(0).get(fields) != simdjson::SUCCESS) fields = context;
  std::vector<TreeKey> read;
  for (dom::element field : fields) {
    if (!field.is_string()) return {};
    read.push_back({TreeKeyKind::kField, std::string(field.get_string().value_unsafe())});
  }
  return read;
}

std::vector<TreeKey> field_keys(std::span<const std::string> names) {
  std::vector<TreeKey> keys;
  for (const std::string& name : names) keys.push_back({TreeKeyKind::kField, name});
  return keys;
}

// Reads a program's input and output specs into one set of trees.
class SpecReader {
 public:
  explicit SpecReader(const NamedTupleFields& namedtuple_fields) : namedtuple_fields_(&namedtuple_fields) {}

  void read_inputs(std::string_view spec, std::span<const std::string> names, CallSignature& signature) {
    const dom::element root = parse(spec);
    dom::array pair;
    if (root["children_spec"].get(pair) != simdjson::SUCCESS || pair.size() != 2 || is_leaf(pair.at(0).value()) ||
        is_leaf(pair.at(1).value())) {
      fail("it is not a pair of positional and keyword arguments");
    }
    TreeNode positional = read_container(pair.at(0).value(), 1);
    // The names of the keyword arguments follow those of the positional ones.
    if (names.size() >= positional.children.size())
      positional.keys = field_keys(names.first(positional.children.size()));
    signature.positional = builder_.container(positional);
    signature.keywords = read_tree(pair.at(1).value(), 1);
  }

  TreeId read_outputs(std::string_view spec) { return read_tree(parse(spec), 0); }

  TreeSpecs finish() && { return std::move(builder_).finish(); }

 private:
  dom::element parse(std::string_view spec) {
    dom::element document;
    const simdjson::error_code error = spec_parser_.parse(simdjson::padded_string(spec)).get(document);
    if (error == simdjson::DEPTH_ERROR) fail_nesting();
    if (error != simdjson::SUCCESS) fail("it is not valid JSON: {}", simdjson::error_message(error));
    int64_t protocol = 0;
    dom::element root;
    if (document.at(0).get(protocol) != simdjson::SUCCESS || document.at(1).get(root) != simdjson::SUCCESS) {
      fail("it is not a pair of a protocol number and a tree");
    }
    if (protocol != kProtocol) fail("its protocol is {}, and only {} is known", protocol, kProtocol);
    return root;
  }

  static bool is_leaf(dom::element tree) {
    dom::element type;
    if (tree["type"].get(type) != simdjson::SUCCESS) fail("a tree has no 'type'");
    return type.is_null();
  }

  TreeId read_tree(dom::element tree, size_t depth) {
    return is_leaf(tree) ? kTreeLeaf : builder_.container(read_container(tree, depth));
  }

  TreeNode read_container(dom::element tree, size_t depth) {
    if (depth >= limits::kNesting) fail_nesting();
    std::string_view type;
    dom::array children;
    if (tree["type"].get(type) != simdjson::SUCCESS) fail("a tree's 'type' is neither a string nor null");
    if (tree["children_spec"].get(children) != simdjson::SUCCESS) fail("a {} has no 'children_spec'", excerpt(type));
    TreeNode node;
    for (dom::element child : children) node.children.push_back(read_tree(child, depth + 1));
    if (dom::element context; tree["context"].get(context) == simdjson::SUCCESS) {
      node.keys = read_keys(type, context, node.children.size());
    }
    if (node.keys.size() != node.children.size()) node.keys.clear();
    return node;
  }

  // A registered type may keep anything in its context. Where that is no list of keys, its children go by position.
  std::vector<TreeKey> read_keys(std::string_view type, dom::element context, size_t children) {
    if (std::string_view text; context.get(text) == simdjson::SUCCESS) {
      if (type == "collections.namedtuple") return namedtuple_keys(text, children);
      if (context_parser_.parse(text.data(), text.size()).get(context) != simdjson::SUCCESS) return {};
    }
    dom::array keys;
    if (context.get(keys) != simdjson::SUCCESS && context["dict_context"].get(keys) != simdjson::SUCCESS) return {};
    return std::ranges::find(kMappingTypes, type) != kMappingTypes.end() ? mapping_keys(keys) : field_keys(keys);
  }

  [[nodiscard]] std::vector<TreeKey> namedtuple_keys(std::string_view name, size_t children) const {
    const auto found = namedtuple_fields_->find(std::string(name));
    if (found == namedtuple_fields_->end() || found->second.size() != children) return {};
    return field_keys(found->second);
  }

  const NamedTupleFields* namedtuple_fields_;
  TreeSpecBuilder builder_;
  dom::parser spec_parser_;
  dom::parser context_parser_;
};

}  // namespace

CallSignature read_call_signature(std::string_view in_spec, std::string_view out_spec,
                                  std::span<const std::string> forward_arg_names,
                                  const NamedTupleFields& namedtuple_fields) {
  SpecReader reader(namedtuple_fields);
  CallSignature signature;
  std::string_view place = "in_spec";
  try {
    reader.read_inputs(in_spec, forward_arg_names, signature);
    place = "out_spec";
    signature.outputs = reader.read_outputs(out_spec);
  } catch (const Error& error) {
    throw error.at(place);
  }
  signature.trees = std::move(reader).finish();
  return signature;
}

}  // namespace fxfit
