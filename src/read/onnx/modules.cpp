#include "read/onnx/modules.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <optional>
#include <tuple>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"
#include "read/onnx/proto/wire.h"

namespace fxfit::onnx_reader {
namespace {

// One entry of a node's module stack.
struct Level {
  std::string path;
  std::string class_name = {};
  std::optional<size_t> call_number = {};  // Where the file tells a module's calls apart.
};

// Outermost first, from the root. Empty for a node that has none.
using Stack = std::vector<Level>;

void check_depth(size_t depth) {
  if (depth > limits::kNesting) fail("modules are nested more than {} deep", limits::kNesting);
}

// The items of a Python list of strings, such as ['', 'layers.0', "heads['a']"].
std::vector<std::string> python_strings(std::string_view text) {
  std::vector<std::string> items;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (quote == 0) {
      if (text[at] != '\'' && text[at] != '"') continue;
      quote = text[at];
      items.emplace_back();
      check_depth(items.size());
    } else if (text[at] == quote) {
      quote = 0;
    } else {
      if (text[at] == '\\' && at + 1 < text.size()) ++at;
      items.back() += text[at];
    }
  }
  return items;
}

Stack stack_from_metadata(const onnx::NodeProto& node) {
  std::vector<std::string> paths;
  std::vector<std::string> classes;
  onnx::StringStringEntryProto entry;
  for (const std::string& bytes : fields_numbered(node, kNodeMetadata)) {
    if (!entry.ParseFromString(bytes)) fail("its metadata is damaged");
    if (entry.key() == "pkg.torch.onnx.name_scopes") paths = python_strings(entry.value());
    if (entry.key() == "pkg.torch.onnx.class_hierarchy") classes = python_strings(entry.value());
  }
  // A stand-in, on size and assert nodes that export inserted.
  if (!paths.empty() && paths[0].starts_with("_empty_nn_module_stack")) return {};
  classes.resize(paths.size());
  Stack stack;
  // The last entry is the operator.
  for (size_t at = 0; at + 1 < paths.size(); ++at) stack.push_back({std::move(paths[at]), std::move(classes[at])});
  return stack;
}

// The older exporter names a node "/encoder/layers.0/mlp/mlp.1_2/Add". A numbered child repeats its container's name,
// and "_2" on the innermost module marks its third call.
class ScopedNames {
 public:
  explicit ScopedNames(const onnx::GraphProto& graph) {
    for (const onnx::TensorProto& weight : graph.initializer()) real_paths_.emplace(parent_path(weight.name()));
    for (const onnx::NodeProto& node : graph.node()) {
      if (node.op_type() == "Identity" && node.output_size() == 1) real_paths_.emplace(parent_path(node.output(0)));
    }
    for (const onnx::NodeProto& node : graph.node()) {
      const Stack stack = split_name(node.name());
      if (stack.empty()) continue;
      size_t& calls = call_counts_[stack.back().path];
      calls = std::max(calls, stack.back().call_number.value_or(0) + 1);
      real_paths_.insert(stack.back().path);
    }
  }

  [[nodiscard]] Stack stack_of(std::string_view name) const {
    Stack stack = split_name(name);
    if (stack.empty()) return stack;
    const size_t inner_call = stack.back().call_number.value_or(0);
    const size_t inner_calls = calls_of(stack.back().path);
    // A module that is called six times, within one that is called twice, runs three times in each.
    for (Level& level : stack) {
      const size_t calls = calls_of(level.path);
      if (calls > 0 && inner_calls > 0 && inner_calls % calls == 0)
        level.call_number = inner_call / (inner_calls / calls);
    }
    return stack;
  }

 private:
  [[nodiscard]] size_t calls_of(std::string_view path) const {
    const auto found = call_counts_.find(path);
    return found != call_counts_.end() ? found->second : 0;
  }

  static std::string child_path(std::string_view parent, std::string_view child) {
    for (std::string_view container = parent_path(child); !container.empty(); container = parent_path(container)) {
      const bool is_repeated = parent.ends_with(container) && (parent.size() == container.size() ||
                                                               parent[parent.size() - container.size() - 1] == '.');
      if (is_repeated) return fmt::format("{}{}", parent, child.substr(container.size()));
    }
    return parent.empty() ? std::string(child) : fmt::format("{}.{}", parent, child);
  }

  [[nodiscard]] Stack split_name(std::string_view name) const {
    if (!name.starts_with('/')) return {};
    check_depth(static_cast<size_t>(std::ranges::count_if(name, [](char c) { return c == '/' || c == '.'; })));
    Stack stack(1);
    for (std::string_view part : split(name.substr(1, std::max<size_t>(name.rfind('/'), 1) - 1), '/')) {
      if (!part.empty()) stack.push_back({child_path(stack.back().path, part)});
    }
    remove_call_suffix(stack.back());
    return stack;
  }

  // "ln_1" is a module's own name if it has weights, or if no "ln" ran before it.
  void remove_call_suffix(Level& level) const {
    const size_t mark = level.path.rfind('_');
    uint32_t number = 0;
    if (mark == std::string::npos || !absl::SimpleAtoi(level.path.substr(mark + 1), &number) || number == 0) return;
    if (real_paths_.contains(level.path) || calls_of(std::string_view(level.path).substr(0, mark)) < number) return;
    level.path.resize(mark);
    level.call_number = number;
  }

  absl::flat_hash_set<std::string> real_paths_;
  TextMap<size_t> call_counts_;  // Of the modules that have nodes of their own.
};

// Finds where module calls start and end, from the stacks of successive nodes.
class CallTracker {
 public:
  explicit CallTracker(GraphBuilder& builder) : builder_(builder), graph_(builder.graph()) { module_at(""); }

  // A call with no number lasts until a node with a stack lies outside it.
  CallId enter(const Stack& stack) {
    if (stack.empty()) return {};
    size_t depth = 0;
    for (const Level& level : stack) {
      const ModuleId module = module_at(level.path);
      if (!level.class_name.empty() && graph_.modules[module].classes.empty()) {
        graph_.modules[module].classes = builder_.classes(std::array{std::string_view(level.class_name)});
      }
      if (level.path.empty()) continue;
      const CallId call = call_at(depth, module, level.call_number);
      if (depth == open_.size() || open_[depth] != call) {
        open_.resize(depth);
        open_.push_back(call);
      }
      ++depth;
    }
    open_.resize(depth);
    return open_.empty() ? CallId() : open_.back();
  }

 private:
  CallId call_at(size_t depth, ModuleId module, std::optional<size_t> number) {
    const CallId parent = depth > 0 ? open_[depth - 1] : CallId();
    if (number) {
      CallId& call = numbered_[{parent, module, *number}];
      if (!call) call = graph_.calls.add({module, parent});
      return call;
    }
    const bool continues = depth < open_.size() && graph_.calls[open_[depth]].module == module;
    return continues ? open_[depth] : graph_.calls.add({module, parent});
  }

  // Also adds the containers above it, which may never be called.
  ModuleId module_at(std::string_view path) {
    if (const auto found = modules_.find(path); found != modules_.end()) return found->second;
    check_depth(static_cast<size_t>(std::ranges::count(path, '.')));
    if (!path.empty()) module_at(parent_path(path));
    return modules_[std::string(path)] = graph_.modules.add({builder_.intern(path)});
  }

  GraphBuilder& builder_;
  Graph& graph_;
  TextMap<ModuleId> modules_;
  std::vector<CallId> open_;
  absl::flat_hash_map<std::tuple<CallId, ModuleId, size_t>, CallId> numbered_;
};

}  // namespace

std::vector<CallId> read_module_calls(const onnx::GraphProto& graph, GraphBuilder& builder) {
  const ScopedNames names(graph);
  CallTracker tracker(builder);
  std::vector<CallId> calls;
  for (const onnx::NodeProto& node : graph.node()) {
    try {
      const Stack stack = stack_from_metadata(node);
      calls.push_back(tracker.enter(stack.empty() ? names.stack_of(node.name()) : stack));
    } catch (const Error& error) {
      throw error.at(fmt::format("node '{}'", excerpt(node.name())));
    }
  }
  return calls;
}

}  // namespace fxfit::onnx_reader
