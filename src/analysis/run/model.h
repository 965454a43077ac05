#pragma once

#include <absl/container/node_hash_map.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/modules/call_spans.h"
#include "analysis/modules/experts.h"
#include "analysis/modules/module_tree.h"
#include "analysis/operators/operators.h"
#include "analysis/partition/run_order.h"
#include "analysis/patterns/module_finder.h"
#include "analysis/patterns/module_pattern.h"
#include "fxfit/analysis/settings.h"

namespace fxfit {

// A graph as it is run, with all that holds for it at any sizes.
class Model {
 public:
  // For calibration, fused experts are split. A job may have other targets than the settings' only if they are
  // classes, or otherwise match all of a block's experts or none.
  Model(Graph graph, const Settings& settings);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() = default;

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const CallSpans& calls() const { return *calls_; }
  [[nodiscard]] const IdVector<OperatorId, OperatorTraits>& traits() const { return traits_; }
  [[nodiscard]] const RunOrder& program() const {
    return program_ ? *program_ : program_.emplace(program_order(graph_));
  }

  // The rest is only for a model that is calibrated.
  [[nodiscard]] const ModuleTree& tree() const { return *tree_; }
  [[nodiscard]] const ModuleSet& linears() const { return linears_; }
  [[nodiscard]] std::span<const ModuleId> unsplit_experts() const { return unsplit_experts_; }
  [[nodiscard]] std::span<const SplitBlock> split_blocks() const { return split_blocks_; }
  // The block around a module whose experts llm-compressor's tracer loses if it cuts there. Mostly none.
  [[nodiscard]] ModuleId hider_of(ModuleId module) const;
  // None for a module that is never called. For a copy, that of the original.
  [[nodiscard]] CallId first_call(ModuleId module) const { return first_calls_[graph_.original_of(module)]; }
  // In the order of the tree. Each pattern is matched once.
  std::span<const ModuleId> match(std::string_view pattern) const;
  // Equal for modules that the same of those patterns matched.
  [[nodiscard]] size_t matches_of(ModuleId module) const { return matches_of_[module]; }
  // Whether each of those patterns matched all copies of a repeated module, or none.
  [[nodiscard]] bool matches_copies_alike() const { return matches_copies_alike_; }

 private:
  Graph graph_;
  std::optional<CallSpans> calls_;
  IdVector<OperatorId, OperatorTraits> traits_;
  std::optional<ModuleTree> tree_;
  ModuleSet linears_;
  std::vector<ModuleId> unsplit_experts_;
  std::vector<SplitBlock> split_blocks_;
  IdVector<ModuleId, CallId> first_calls_;
  mutable std::optional<RunOrder> program_;
  mutable std::optional<ModuleFinder> finder_;
  mutable absl::node_hash_map<std::string, std::vector<ModuleId>> matches_;
  mutable IdVector<ModuleId, size_t> matches_of_;
  mutable bool matches_copies_alike_ = true;
};

}  // namespace fxfit
