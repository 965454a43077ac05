#include "analysis/sizes/signature.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "fxfit/core/error.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

// Each leaf repeats the keys above it, so without a limit the names could be far larger than the file.
constexpr size_t kMaxNameBytes = 4096;

// Python takes letters of any script in a name.
bool is_identifier(std::string_view text) {
  const auto is_allowed = [](unsigned char c) { return absl::ascii_isalnum(c) || c == '_' || c >= 0x80; };
  return !text.empty() && !absl::ascii_isdigit(text.front()) && std::ranges::all_of(text, is_allowed);
}

// Where a leaf is. A root's stand-in name, such as "output", gives way to a key that can stand alone.
class Path {
 public:
  explicit Path(std::string_view stand_in) : text_(stand_in), is_root_(true) {}

  [[nodiscard]] Path at(size_t position) const { return {text_, fmt::format("[{}]", position)}; }

  [[nodiscard]] Path at(TreeKeyKind kind, std::string_view key) const {
    if (kind == TreeKeyKind::kLiteral) return {text_, fmt::format("[{}]", key)};
    if (is_identifier(key) && is_root_) return {"", key};
    if (is_identifier(key) && kind == TreeKeyKind::kField) return {text_, fmt::format(".{}", key)};
    const std::string escaped = absl::StrReplaceAll({key.data(), key.size()}, {{"\\", "\\\\"}, {"'", "\\'"}});
    return {text_, fmt::format("['{}']", escaped)};
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  Path(std::string_view parent, std::string_view step) : text_(fmt::format("{}{}", parent, step)) {
    if (text_.size() > kMaxNameBytes) fail("the name '{}' is longer than {} bytes", excerpt(text_), kMaxNameBytes);
  }

  std::string text_;
  bool is_root_ = false;
};

void name_leaves(const TreeSpecs& trees, TreeId tree, const Path& path, std::vector<std::string>& names) {
  if (tree == kTreeLeaf) names.push_back(path.text());
  const TreeNode& node = trees[tree];
  for (size_t at = 0; at < node.children.size(); ++at) {
    name_leaves(trees, node.children[at],
                node.keys.empty() ? path.at(at) : path.at(node.keys[at].kind, node.keys[at].text), names);
  }
}

// Older exports do not record the parameters' names, but they name a plain tensor's placeholder after its parameter.
void name_unnamed_arguments(const Graph& graph, const TreeSpecs& trees, TreeId positional,
                            std::vector<std::string>& names) {
  const std::vector<TreeId>& arguments = trees[positional].children;
  for (size_t at = 0; at < arguments.size(); ++at) {
    const ValueId value = names.size() < graph.user_inputs.size() ? graph.user_inputs[names.size()] : ValueId();
    if (arguments[at] == kTreeLeaf && value) {
      names.emplace_back(graph.name_of(value));
    } else {
      name_leaves(trees, arguments[at], Path("args").at(at), names);
    }
  }
}

std::vector<std::string> name_inputs_by_trees(const Graph& graph, const CallSignature& signature) {
  std::vector<std::string> names;
  if (signature.trees[signature.positional].keys.empty()) {
    name_unnamed_arguments(graph, signature.trees, signature.positional, names);
  } else {
    name_leaves(signature.trees, signature.positional, Path("args"), names);
  }
  name_leaves(signature.trees, signature.keywords, Path("kwargs"), names);
  if (names.size() != graph.user_inputs.size()) {
    fail("in_spec has {} leaves, but the graph has {} user inputs", names.size(), graph.user_inputs.size());
  }
  return names;
}

// Under a dict's key a value goes by its path, and elsewhere by its own name.
void name_returned(const Graph& graph, const Argument& returned, const Path& path, bool is_keyed,
                   std::vector<std::string>& names) {
  if (returned.kind == ArgumentKind::kValue) {
    names.emplace_back(is_keyed ? std::string_view(path.text()) : graph.name_of(returned.value()));
  }
  const bool is_dict = returned.kind == ArgumentKind::kDict;
  size_t position = 0;
  for_each_outermost(returned.contents(), [&](const Argument& child) {
    const size_t at = position++;
    if (!is_keyed && !is_dict && child.contents().empty()) return name_returned(graph, child, path, false, names);
    const Path below = is_dict ? path.at(TreeKeyKind::kText, graph.strings[child.name]) : path.at(at);
    name_returned(graph, child, below, is_keyed || is_dict, names);
  });
}

std::vector<std::string> name_outputs(const Graph& graph) {
  std::vector<std::string> names;
  if (graph.signature) {
    name_leaves(graph.signature->trees, graph.signature->outputs, Path("output"), names);
    return names;
  }
  for (const Node& node : graph.main.nodes) {
    if (node.kind != NodeKind::kOutput) continue;
    if (names.empty()) names.reserve(node.arguments.size());
    for_each_outermost(graph.main.arguments_of(node),
                       [&](const Argument& returned) { name_returned(graph, returned, Path("output"), false, names); });
  }
  return names;
}

}  // namespace

std::vector<std::string> name_inputs(const Graph& graph) {
  if (graph.signature) return name_inputs_by_trees(graph, *graph.signature);
  std::vector<std::string> names;
  names.reserve(graph.user_inputs.size());
  for (ValueId input : graph.user_inputs) names.emplace_back(input ? graph.name_of(input) : "");
  return names;
}

SignatureNames name_signature(const Graph& graph) { return {name_inputs(graph), name_outputs(graph)}; }

}  // namespace fxfit
