#include "read/names/module_index.h"

#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

// Export gives this stack to the size and assert nodes that it inserts.
constexpr std::string_view kInsertedNodeStack = "_empty_nn_module_stack_from_metadata_hook";

// A key or a path can hold commas inside brackets: "layers[slice(None, 2, None)]".
size_t first_comma_outside_brackets(std::string_view text) {
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '(' || text[at] == '[') ++depth;
    if (text[at] == ')' || text[at] == ']') --depth;
    if (text[at] == ',' && depth == 0) return at;
  }
  return text.find(',');
}

}  // namespace

ModuleIndex::ModuleIndex(GraphBuilder& builder) : builder_(builder), modules_(builder.graph().strings) {
  const Graph& graph = builder.graph();
  for (ModuleId id : graph.modules.ids()) modules_.add(graph.modules[id].path, id);
}

ModuleId ModuleIndex::at_path(std::string_view path) {
  // Modules are mostly called in the order in which they were listed, and a look at the next one misses no cache.
  Graph& graph = builder_.graph();
  const ModuleId next(latest_ ? latest_.index + 1 : 0);
  if (next.index < graph.modules.size() && graph.path_of(next) == path) return latest_ = next;
  return latest_ = modules_.find_or_add(path, [&](StringId added) { return graph.modules.add({.path = added}); });
}

CallId ModuleIndex::call_in(std::string_view stack, size_t depth) {
  if (stack.empty() || stack.starts_with(kInsertedNodeStack)) return {};
  // A repeated call's key ends in "@n", so the text of the stack names one call.
  if (const auto found = calls_.find(stack); found != calls_.end()) return found->second;
  if (depth > limits::kNesting) fail("modules are nested more than {} deep", limits::kNesting);

  const size_t separator = stack.rfind(';');
  const CallId parent = separator == std::string_view::npos ? CallId() : call_in(stack.substr(0, separator), depth + 1);
  const std::string_view entry = stack.substr(separator + 1);
  const size_t key_end = first_comma_outside_brackets(entry);
  const size_t path_end = entry.rfind(',');
  if (key_end == path_end) fail("the module stack entry '{}' is not key,path,class", excerpt(entry));
  const std::string_view path = entry.substr(key_end + 1, path_end - key_end - 1);
  const std::string_view class_name = entry.substr(path_end + 1);

  Graph& graph = builder_.graph();
  const ModuleId module = at_path(path);
  if (graph.modules[module].classes.empty()) graph.modules[module].classes = builder_.classes({&class_name, 1});
  return calls_[stack] = path.empty() ? parent : graph.calls.add({module, parent});
}

void ModuleIndex::read_list(json::Value& list) {
  std::vector<std::string_view> classes;
  json::for_each_element(list, [&](json::Value& entry) {
    std::optional<std::string_view> path;
    int64_t window = 0;
    classes.clear();
    json::for_each_field(entry, [&](std::string_view key, json::Value& value) {
      if (key == "name") {
        path = json::string(value);
      } else if (key == "classes") {
        json::for_each_element(value, [&](json::Value& name) { classes.push_back(json::string(name)); });
      } else if (key == "attention_window" && !json::is_null(value)) {
        window = json::integer(value);
      }
    });
    if (!path) fail("a module has no 'name'");
    Module& module = builder_.graph().modules[at_path(*path)];
    module.classes = builder_.classes(classes);
    module.attention_window = window;
  });
  builder_.graph().records_base_classes = true;
}

}  // namespace fxfit
