#include "analysis/run/model.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/hash/hash.h>

#include <algorithm>
#include <utility>

#include "analysis/memory/python_holds.h"
#include "analysis/modules/experts.h"
#include "analysis/modules/linears.h"
#include "analysis/modules/quirks.h"
#include "fxfit/core/embedded.h"
#include "fxfit/core/text.h"

namespace fxfit {

Model::Model(Graph graph, const Settings& settings) : graph_(std::move(graph)), calls_(graph_) {
  infer_missing_quirks(graph_);
  const bool runs_in_python = graph_.locals != Locals::kNoPython;
  if (runs_in_python && graph_.locals != Locals::kRecorded) hold_likely_locals(graph_, *calls_);
  if (settings.calibrates()) {
    const size_t fused_calls = graph_.calls.size();
    split_blocks_ = split_experts(graph_, settings.calibrates_all_experts, settings.targets);
    if (graph_.calls.size() != fused_calls) calls_.emplace(graph_);
    tree_.emplace(graph_);
    linears_ = find_linears(graph_);
    unsplit_experts_ = find_unsplit_experts(graph_, linears_);
    matches_of_.resize(graph_.modules.size());
    first_calls_.resize(graph_.modules.size());
    for (CallId call : graph_.calls.ids()) {
      CallId& first = first_calls_[graph_.calls[call].module];
      if (!first && calls()[call].first) first = call;
    }
  }
  if (runs_in_python) hold_arguments(graph_, *calls_);
  traits_ = operator_traits(graph_);
}

// `AutoWrapper.visit_Call` wraps a call with a starred argument whole, as in `self.experts(...).view(*shape)`.
ModuleId Model::hider_of(ModuleId module) const {
  static const auto classes = [] {
    const std::vector<std::string_view> lines = split(embedded_file("wrapped-experts.tsv"), '\n');
    return absl::flat_hash_set<std::string_view>(lines.begin(), lines.end());
  }();
  const auto wraps = [&](StringId name) { return classes.contains(graph_.strings[name]); };
  ModuleId block = tree_->parent(module);
  while (block && std::ranges::none_of(graph_.classes_of(block), wraps)) block = tree_->parent(block);
  return block;
}

std::span<const ModuleId> Model::match(std::string_view pattern) const {
  const auto [entry, is_new] = matches_.try_emplace(std::string(pattern));
  std::vector<ModuleId>& modules = entry->second;
  if (!is_new) return modules;
  if (pattern == "Linear") {
    std::ranges::copy_if(tree_->in_order(), std::back_inserter(modules),
                         [&](ModuleId module) -> bool { return linears_[module]; });
  } else {
    if (!finder_) finder_.emplace(graph_);
    modules = finder_->find(pattern);
    std::ranges::sort(modules, {}, [&](ModuleId module) { return tree_->subtree(module).begin; });
  }
  for (ModuleId module : modules) matches_of_[module] = absl::HashOf(matches_of_[module], matches_.size());
  absl::flat_hash_map<CallId, uint32_t> copies_matched;
  for (ModuleId module : modules) {
    const CallId call = first_call(module);
    if (call && graph_.calls[call].repeat) ++copies_matched[call];
  }
  for (const auto& [call, count] : copies_matched)
    matches_copies_alike_ &= count == copies_in(graph_, graph_.calls[call].repeat);
  return modules;
}

}  // namespace fxfit
