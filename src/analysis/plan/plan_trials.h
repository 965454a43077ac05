#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "analysis/job/cost_model.h"
#include "analysis/partition/partition.h"
#include "fxfit/analysis/plan.h"

// What find_plan() and maximize() share: trying one graph at many sizes and cuts.
namespace fxfit {

inline constexpr size_t kBatchDimension = 0;
inline constexpr size_t kSequenceDimension = 1;

// The graph at one set of sizes.
struct Trial {
  Trial(const Graph& graph, const SymbolValues& symbols, Settings at_these_sizes);

  // Whether every subgraph passes. Starts at the one that holds the target `suspect`, and leaves a failing one's there.
  bool fits(const Pipeline& pipeline, const Settings& candidate, size_t& suspect);
  Plan measure(const Pipeline& pipeline, const Settings& candidate);

  Settings settings;
  BoundSizes sizes;
  CostModel costs;
  std::optional<int64_t> batch;
  std::optional<int64_t> sequence;
};

class PlanTrials {
 public:
  PlanTrials(const Graph& graph, const Settings& settings);

  // With its experts split, under calibration.
  [[nodiscard]] const Graph& graph() const { return graph_; }

  // The one symbol that sets a dimension of the first input; none if it is static.
  [[nodiscard]] SymbolId symbol_of(size_t dimension) const;
  [[nodiscard]] std::optional<int64_t> given_value(SymbolId symbol) const { return given_.values[symbol]; }
  [[nodiscard]] bool has_given_data_dependent_size() const;

  [[nodiscard]] std::unique_ptr<Trial> as_given(AttentionKernel attention) const;
  [[nodiscard]] std::unique_ptr<Trial> with(SymbolId symbol, int64_t value, AttentionKernel attention) const;

  // Runs `check` on the plan, and adds what follows from that.
  [[nodiscard]] PlanResult conclude(Plan plan, bool fits, KeptChoices keeps) const;

 private:
  [[nodiscard]] Settings settings_with(AttentionKernel attention) const;

  const Graph& original_;
  const Settings& settings_;
  Graph graph_;
  std::vector<std::string> input_names_;
  SymbolValues given_;
  SymbolValues traced_;
};

// The last value from `passing` up to `limit` that passes and whose successor does not, by doubling and halving.
int64_t last_passing(int64_t passing, int64_t limit, const std::function<bool(int64_t)>& passes);

}  // namespace fxfit
