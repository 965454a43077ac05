#include "analysis/plan/target_choices.h"

#include <algorithm>
#include <cctype>

#include "analysis/modules/linears.h"
#include "analysis/modules/targets.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

using Patterns = std::vector<std::string>;

// Each pattern costs a pass over the modules, and no model has this many kinds of layer.
constexpr size_t kMostPatterns = 16;

void add_once(Patterns& patterns, std::string_view pattern) {
  if (pattern.empty() || patterns.size() >= kMostPatterns) return;
  if (std::find(patterns.begin(), patterns.end(), pattern) == patterns.end()) patterns.emplace_back(pattern);
}

std::string_view class_of(const Graph& graph, ModuleId module) {
  return graph.classes_of(module).empty() ? "" : graph.strings[graph.classes_of(module).front()];
}

// For a file that records no classes.
std::string siblings_pattern(std::string_view path) {
  std::string pattern = "re:";
  for (char character : path.substr(0, path.size() - last_component(path).size())) {
    if (std::ispunct(static_cast<unsigned char>(character)) != 0 && character != '_') pattern += '\\';
    pattern += character;
  }
  return pattern + "\\d+$";
}

// The modules that a node runs in, the outermost first.
void list_modules(const Graph& graph, CallId call, std::vector<ModuleId>& modules) {
  modules.clear();
  for (; call; call = graph.calls[call].parent) modules.push_back(graph.calls[call].module);
  std::reverse(modules.begin(), modules.end());
}

}  // namespace

std::vector<Patterns> target_choices(const Graph& graph, const BoundSizes& sizes, Calibration method) {
  const std::optional<std::string> layer_class = default_target(graph, sizes);
  const auto is_layer = [&](ModuleId module) {
    return layer_class ? class_of(graph, module) == *layer_class : is_numbered_child(graph.path_of(module));
  };
  Patterns layers;
  Patterns halves;
  Patterns attention;
  Patterns experts;
  Patterns linears;
  if (layer_class) layers.push_back(*layer_class);

  const ModuleSet matches_linear = match_modules(graph, "Linear");
  std::vector<ModuleId> path;
  for (const Linear& linear : find_linears(graph, sizes)) {
    list_modules(graph, graph.main.nodes[linear.node].call, path);
    if (!path.empty() && path.back() == linear.module && linear.inputs) {
      add_once(linears, matches_linear[linear.module] ? "Linear" : class_of(graph, linear.module));
      path.pop_back();
    }
    const auto layer = std::find_if(path.begin(), path.end(), is_layer);
    if (layer == path.end()) continue;
    const std::string_view name = class_of(graph, *layer);
    add_once(layers, name.empty() ? siblings_pattern(graph.path_of(*layer)) : name);
    if (layer + 1 == path.end()) continue;
    add_once(halves, class_of(graph, layer[1]));
    if (is_attention_module(graph, layer[1])) add_once(attention, class_of(graph, layer[1]));
    if (is_expert_module(graph, path.back())) add_once(experts, class_of(graph, path.back()));
  }
  if (!experts.empty()) experts.insert(experts.begin(), attention.begin(), attention.end());
  // AWQ hooks the module that holds a group of Linears, so that module must stay in one piece.
  if (method == Calibration::kAwq) experts = linears = {};

  std::vector<Patterns> choices;
  if (!layer_class) choices.emplace_back();
  for (Patterns* patterns : {&layers, &halves, &experts, &linears}) {
    if (!patterns->empty() && std::find(choices.begin(), choices.end(), *patterns) == choices.end())
      choices.push_back(*patterns);
  }
  return choices;
}

}  // namespace fxfit
