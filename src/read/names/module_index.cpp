#include "read/names/module_index.h"

#include <algorithm>

#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

// Export gives this stack to the size and assert nodes that it inserts.
constexpr std::string_view kInsertedNodeStack = "_empty_nn_module_stack_from_metadata_hook";

// Entries are "key,path,class", joined by ';' with nothing escaped. A ';' is part of a module's name unless it follows
// two commas and a class. That is qualified if the last one is, and is not the path repeating a part of the key.
size_t start_of_last_entry(std::string_view stack) {
  const bool is_qualified = contains(stack.substr(stack.rfind(',') + 1), ".");
  size_t start = 0;
  size_t commas = 0;
  std::string_view first_piece;  // Of this entry, if it has had a ';'.
  for (const std::string_view piece : split(stack.substr(0, stack.rfind(';') + 1), ';')) {
    commas += static_cast<size_t>(std::ranges::count(piece, ','));
    const std::string_view last_field = piece.substr(piece.rfind(',') + 1);
    if (commas >= 2 && contains(piece, ",") && (!is_qualified || contains(last_field, ".")) &&
        !first_piece.ends_with(last_field)) {
      start = static_cast<size_t>(piece.data() - stack.data()) + piece.size() + 1;
      commas = 0;
      first_piece = {};
    } else if (first_piece.empty()) {
      first_piece = piece;
    }
  }
  return start;
}

// Of "key,path", either of which may hold commas: "layers[slice(None, 2, None)]". A key mostly ends in the path,
// or in the path and "@n".
std::string_view path_after_key(std::string_view both) {
  const size_t first = both.find(',');
  size_t middle = first;
  for (auto left = std::ranges::count(both, ',') / 2; left > 0; --left) middle = both.find(',', middle + 1);
  const std::string_view key = both.substr(0, middle);
  const std::string_view path = both.substr(middle + 1);
  if (middle == first || key.ends_with(path) || key.substr(0, key.rfind('@')).ends_with(path)) return path;
  // Otherwise, a comma inside brackets belongs to the key.
  int depth = 0;
  for (size_t at = 0; at < both.size(); ++at) {
    if (both[at] == '(' || both[at] == '[') ++depth;
    if (both[at] == ')' || both[at] == ']') --depth;
    if (both[at] == ',' && depth == 0) return both.substr(at + 1);
  }
  return both.substr(first + 1);
}

}  // namespace

ModuleIndex::ModuleIndex(GraphBuilder& builder) : builder_(builder), modules_(builder.graph().strings) {
  const Graph& graph = builder.graph();
  for (ModuleId id : graph.modules.ids()) modules_.add(graph.modules[id].path, id);
}

ModuleId ModuleIndex::at_path(std::string_view path) {
  return modules_.find_or_add(path, [&](StringId added) { return builder_.graph().modules.add({.path = added}); });
}

CallId ModuleIndex::call_in(std::string_view stack, size_t depth) {
  if (stack.empty() || stack.starts_with(kInsertedNodeStack)) return {};
  // A repeated call's key ends in "@n", so the text of the stack names one call.
  if (stack == latest_call_.first) return latest_call_.second;
  if (const auto found = calls_.find(stack); found != calls_.end()) return (latest_call_ = *found).second;
  if (depth > limits::kNesting) fail("modules are nested more than {} deep", limits::kNesting);

  // Mostly the text before the last ';' is a stack that has been met, which saves a scan of it.
  size_t start = stack.rfind(';') + 1;
  const auto outer = start == 0 ? calls_.end() : calls_.find(stack.substr(0, start - 1));
  if (outer == calls_.end()) start = start_of_last_entry(stack);
  const CallId parent =
      outer != calls_.end() ? outer->second : call_in(stack.substr(0, std::max<size_t>(start, 1) - 1), depth + 1);
  const std::string_view entry = stack.substr(start);
  const size_t path_end = entry.rfind(',');
  if (entry.find(',') == path_end) fail("the module stack entry '{}' is not key,path,class", excerpt(entry));
  const std::string_view path = path_after_key(entry.substr(0, path_end));
  const std::string_view class_name = entry.substr(path_end + 1);

  Graph& graph = builder_.graph();
  const ModuleId module = at_path(path);
  if (graph.modules[module].classes.empty()) graph.modules[module].classes = builder_.classes({&class_name, 1});
  latest_call_ = {stack, path.empty() ? parent : graph.calls.add({module, parent})};
  return calls_[stack] = latest_call_.second;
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
