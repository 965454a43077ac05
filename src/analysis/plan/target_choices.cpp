#include "analysis/plan/target_choices.h"

#include <algorithm>
#include <cctype>

#include "analysis/calibration/methods/methods.h"
#include "analysis/calibration/pipeline/oneshot.h"
#include "analysis/modules/experts.h"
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

std::vector<Patterns> target_choices(const Job& job) {
  const Graph& graph = job.model().graph();
  const std::optional<std::string> layer_class = default_target(graph, job.sizes(), job.settings().calibrates());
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
  const ModuleSet is_linear = job.settings().calibrates() ? job.model().linears() : find_linears(graph);
  std::vector<ModuleId> path;
  bool hides_experts = false;
  for (const auto& [module, parent, repeat] : graph.calls) {
    if (!is_linear[module]) continue;
    add_once(linears, matches_linear[module] ? "Linear" : class_of(graph, module));
    list_modules(graph, parent, path);
    const auto layer = std::find_if(path.begin(), path.end(), is_layer);
    if (layer == path.end()) continue;
    const std::string_view name = class_of(graph, *layer);
    add_once(layers, name.empty() ? siblings_pattern(graph.path_of(*layer)) : name);
    if (layer + 1 == path.end()) continue;
    // Linearizing replaces the class of the module that holds the experts.
    const bool holds_experts = layer + 2 < path.end() && is_expert_module(graph, layer[2]);
    add_once(halves, holds_experts ? kExpertClass : class_of(graph, layer[1]));
    if (is_attention_module(graph, layer[1])) add_once(attention, class_of(graph, layer[1]));
    if (!is_expert_module(graph, path.back())) continue;
    add_once(experts, class_of(graph, path.back()));
    hides_experts = hides_experts || (job.settings().calibrates() && job.model().hider_of(path.back()));
  }
  if (!experts.empty()) experts.insert(experts.begin(), attention.begin(), attention.end());
  // AWQ hooks the module that holds a group of Linears, so that module must stay in one piece.
  if (has_modifier(job.recipe(), "AWQModifier")) experts = linears = {};
  // Tracing raises inside the experts' block, and 0.13 crashes inside attention that has no mask.
  if (!experts.empty() || !job.release().keeps_attention_whole) linears = {};
  if (hides_experts) experts = {};
  // AutoRound takes each target for a decoder layer, and QAD needs each to feed the next.
  if (has_modifier(job.recipe(), "AutoRoundModifier") || has_modifier(job.recipe(), "QADModifier")) {
    halves = experts = linears = {};
  }

  std::vector<Patterns> choices;
  for (Patterns* patterns : {&layers, &halves, &experts, &linears}) {
    if (!patterns->empty() && std::find(choices.begin(), choices.end(), *patterns) == choices.end())
      choices.push_back(*patterns);
  }
  return choices;
}

}  // namespace fxfit
