#include "analysis/modules/targets.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "analysis/modules/experts.h"
#include "analysis/modules/weight_reads.h"
#include "analysis/patterns/module_finder.h"
#include "fxfit/core/text.h"
#include "fxfit/model/copies.h"

namespace fxfit {
namespace {

// Calls that only a nested graph makes cannot be cut at.
ModuleSet modules_called_at_top_level(const Graph& graph) {
  IdVector<CallId, bool> reached(graph.calls.size());
  ModuleSet called(graph.modules.size());
  for (const Node& node : graph.main.nodes) {
    for (CallId call = node.call; call && !reached[call]; call = graph.calls[call].parent) {
      reached[call] = true;
      called[graph.calls[call].module] = true;
    }
  }
  return called;
}

UnmatchedTarget unmatched(const Graph& graph, const std::string& pattern) {
  using enum UnmatchedTarget::Obstacle;
  UnmatchedTarget found{pattern};
  const absl::flat_hash_set<StringId> classes(graph.class_names.begin(), graph.class_names.end());
  for (StringId name : classes) found.names.emplace_back(graph.strings[name]);
  for (const Module& module : graph.modules) found.names.emplace_back(graph.strings[module.path]);
  if (!pattern.starts_with("re:") && !graph.records_base_classes) {
    found.obstacle = classes.empty() ? kNoClasses : kNoBaseClasses;
  }
  if (pattern == kExpertClass) found.obstacle = kExpertsAreFused;
  return found;
}

struct ClassUse {
  int64_t calls = 0;
  bool all_numbered = true;
  int64_t depth = INT64_MAX;
  Bytes weights;

  [[nodiscard]] bool is_candidate() const { return calls >= 2 && all_numbered; }
};

StringId own_class(const Graph& graph, ModuleId module) {
  const std::span<const StringId> classes = graph.classes_of(module);
  return classes.empty() ? StringId() : classes.front();
}

}  // namespace

bool is_numbered_child(std::string_view path) {
  const std::string_view name = last_component(path);
  return !name.empty() && name.find_first_not_of("0123456789") == std::string_view::npos;
}

std::optional<std::string> default_target(const Graph& graph, const BoundSizes& sizes, bool calibrates) {
  absl::flat_hash_map<StringId, ClassUse> uses;
  for (ModuleId id : graph.modules.ids()) {
    if (graph.modules[id].original) continue;
    ClassUse& use = uses[own_class(graph, id)];
    const std::string_view path = graph.path_of(id);
    use.all_numbered = use.all_numbered && is_numbered_child(path);
    use.depth = std::min<int64_t>(use.depth, std::count(path.begin(), path.end(), '.'));
  }
  const ModuleSet called = modules_called_at_top_level(graph);
  for (const ModuleCall& call : graph.calls) {
    if (called[call.module]) uses[own_class(graph, call.module)].calls += copies_in(graph, call.repeat);
  }

  Bytes total;
  absl::flat_hash_set<std::pair<StringId, WeightId>> counted;  // With no class, for the total.
  for (const Node& node : graph.main.nodes) {
    for_each_weight_read(graph, graph.main, node, [&](WeightId read) {
      const WeightId weight = graph.owner_of(read);
      const Bytes bytes = sizes.storage_bytes(graph.weights[weight].type) * copies_in(graph, node.repeat);
      if (counted.emplace(StringId(), weight).second) total += bytes;
      for (CallId call = node.call; call; call = graph.calls[call].parent) {
        const StringId name = own_class(graph, graph.calls[call].module);
        if (uses[name].is_candidate() && counted.emplace(name, weight).second) uses[name].weights += bytes;
      }
    });
  }

  std::optional<std::tuple<bool, int64_t, int64_t, std::string_view>> best;
  for (const auto& [name, use] : uses) {
    const bool is_light = use.weights.at_least() <= total.at_least() / 2;
    if (!name || !use.is_candidate() || use.weights.at_least() == 0 || (is_light && !calibrates)) continue;
    const std::tuple rank(is_light, use.depth, -use.weights.at_least(), graph.strings[name]);
    if (!best || rank < *best) best = rank;
  }
  return best ? std::optional(std::string(std::get<3>(*best))) : std::nullopt;
}

Targets select_targets(const Graph& graph, const BoundSizes& sizes, std::span<const std::string> patterns,
                       bool calibrates) {
  Targets targets{.patterns = {patterns.begin(), patterns.end()}, .modules = ModuleSet(graph.modules.size())};
  ModuleSet called = modules_called_at_top_level(graph);
  const ModuleFinder finder(graph);
  const std::vector<ModuleId> untraced = calibrates ? finder.find(kUntracedClass) : std::vector<ModuleId>();
  for (ModuleId id : untraced) called[id] = false;
  if (patterns.empty() && calibrates) {
    std::ranges::copy_if(graph.no_split_classes, std::back_inserter(targets.patterns), [&](const std::string& name) {
      return std::ranges::any_of(finder.find(name), [&](ModuleId id) -> bool { return called[id]; });
    });
  }
  if (targets.patterns.empty()) {
    const std::optional<std::string> chosen = default_target(graph, sizes, calibrates);
    if (!chosen) {
      targets.findings.emplace_back(NoDefaultTarget());
      return targets;
    }
    targets.patterns.push_back(*chosen);
  }

  ModuleSet called_anywhere(graph.modules.size());
  for (const ModuleCall& call : graph.calls) called_anywhere[call.module] = true;
  std::vector<UncalledTarget> uncalled;
  for (const std::string& pattern : targets.patterns) {
    const std::vector<ModuleId> matched = finder.find(pattern);
    if (matched.empty()) throw Refusal(unmatched(graph, pattern));
    for (ModuleId id : matched) targets.modules[id] = true;
    const auto any_in = [&](const ModuleSet& set) {
      return std::ranges::any_of(matched, [&](ModuleId id) -> bool { return set[graph.original_of(id)]; });
    };
    if (!any_in(called)) uncalled.push_back({pattern, any_in(called_anywhere)});
  }
  for (ModuleId id : untraced) targets.modules[id] = false;
  if (uncalled.size() == targets.patterns.size()) throw Refusal(NoTargetIsCalled{uncalled.front()});
  targets.findings.assign(uncalled.begin(), uncalled.end());
  return targets;
}

}  // namespace fxfit
