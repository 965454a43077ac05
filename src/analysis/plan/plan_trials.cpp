#include "analysis/plan/plan_trials.h"

#include <algorithm>

#include "analysis/modules/experts.h"
#include "analysis/sizes/signature.h"
#include "fxfit/analysis/graph_check.h"
#include "fxfit/analysis/symbol_binding.h"
#include "fxfit/core/error.h"

namespace fxfit {
namespace {

std::span<const ExprId> input_sizes(const Graph& graph) {
  const ValueId input = batch_input(graph);
  return input ? graph.sizes_of(graph.values[input].type) : std::span<const ExprId>();
}

int64_t least_memory_for(int64_t need, const Settings& settings, KeptChoices keeps) {
  if (keeps.reserve) return checked_add(need, settings.reserve_bytes);
  int64_t memory = checked_add(need, need / 9);
  while (memory - 1 - default_plan_reserve(memory - 1) >= need) --memory;
  while (memory - default_plan_reserve(memory) < need) ++memory;
  return memory;
}

}  // namespace

Trial::Trial(const Graph& graph, const SymbolValues& symbols, Settings at_these_sizes)
    : settings(std::move(at_these_sizes)), sizes(graph, symbols), costs(graph, sizes, settings) {
  const std::span<const ExprId> dimensions = input_sizes(graph);
  if (dimensions.size() > kBatchDimension) batch = sizes[dimensions[kBatchDimension]];
  if (dimensions.size() <= kSequenceDimension) return;
  const ExprId second = dimensions[kSequenceDimension];
  const bool is_channels = dimensions.size() > 3 && graph.expressions[second].op == ExprOp::kInteger;
  if (!is_channels) sequence = sizes[second];
}

bool Trial::fits(const Pipeline& pipeline, const Settings& candidate, size_t& suspect) {
  const EvenCuts cuts(pipeline.order, candidate.targets_per_subgraph);
  const size_t start = suspect < pipeline.order.targets.size() ? cuts.index_of_target(suspect) : 0;
  for (size_t offset = 0; offset < cuts.size(); ++offset) {
    const Subgraph subgraph = cuts[(start + offset) % cuts.size()];
    if (costs.fits(pipeline, subgraph.positions, candidate)) continue;
    if (offset > 0)
      suspect = subgraph.targets.empty() ? SIZE_MAX : subgraph.targets.begin + subgraph.targets.size() / 2;
    return false;
  }
  return true;
}

Plan Trial::measure(const Pipeline& pipeline, const Settings& candidate) {
  const EvenCuts cuts(pipeline.order, candidate.targets_per_subgraph);
  Plan plan{
      .settings = candidate, .batch = batch, .sequence = sequence, .subgraphs = static_cast<int64_t>(cuts.size())};
  for (size_t index = 0; index < cuts.size(); ++index) {
    SubgraphResult subgraph;
    costs.measure(pipeline, cuts[index].positions, candidate, subgraph);
    plan.device_bytes = larger(plan.device_bytes, subgraph.device.total());
    plan.host_bytes = larger(plan.host_bytes, subgraph.host_bytes);
  }
  return plan;
}

PlanTrials::PlanTrials(const Graph& graph, const Settings& settings)
    : original_(graph),
      settings_(settings),
      graph_(graph),
      input_names_(name_signature(graph).inputs),
      given_(bind_symbols(graph, input_names_, settings).symbols),
      traced_(bind_symbols(graph, input_names_, Settings()).symbols) {
  if (settings.calibration != Calibration::kNone) split_experts(graph_);
}

SymbolId PlanTrials::symbol_of(size_t dimension) const {
  const std::span<const ExprId> sizes = input_sizes(graph_);
  if (dimension >= sizes.size()) return {};
  const std::vector<SymbolId> symbols = symbols_in(graph_.expressions, sizes.subspan(dimension, 1));
  return symbols.size() == 1 ? symbols.front() : SymbolId();
}

bool PlanTrials::has_given_data_dependent_size() const {
  std::vector<ExprId> sizes;
  for (ValueId input : graph_.user_inputs) {
    if (!input || !graph_.values[input].type) continue;
    for (ExprId size : graph_.sizes_of(graph_.values[input].type)) sizes.push_back(size);
  }
  const std::vector<SymbolId> of_inputs = symbols_in(graph_.expressions, sizes);
  for (SymbolId id : graph_.expressions.symbols.ids()) {
    const bool is_an_input = std::binary_search(of_inputs.begin(), of_inputs.end(), id);
    if (!is_an_input && given_.values[id] != traced_.values[id]) return true;
  }
  return false;
}

Settings PlanTrials::settings_with(AttentionKernel attention) const {
  Settings settings = settings_;
  settings.attention = attention;
  return settings;
}

std::unique_ptr<Trial> PlanTrials::as_given(AttentionKernel attention) const {
  return std::make_unique<Trial>(graph_, given_, settings_with(attention));
}

// Other inputs may share the symbol, so their shapes are not kept as they were given, but as the symbols that they set.
std::unique_ptr<Trial> PlanTrials::with(SymbolId symbol, int64_t value, AttentionKernel attention) const {
  SymbolValues symbols = given_;
  symbols.values[symbol] = value;
  symbols.is_traced[symbol] = traced_.is_traced[symbol] && traced_.values[symbol] == value;
  auto trial = std::make_unique<Trial>(graph_, symbols, settings_with(attention));

  Settings& settings = trial->settings;
  settings.shapes.clear();
  settings.dims.clear();
  const ValueId input = batch_input(graph_);
  std::vector<SymbolId> in_shape;
  if (const BoundTensor* tensor = trial->sizes.tensor(input)) {
    const auto position =
        std::find(graph_.user_inputs.begin(), graph_.user_inputs.end(), input) - graph_.user_inputs.begin();
    settings.shapes.push_back({input_names_[static_cast<size_t>(position)], tensor->sizes});
    in_shape = symbols_in(graph_.expressions, input_sizes(graph_));
  }
  for (SymbolId id : graph_.expressions.symbols.ids()) {
    if (symbols.values[id] == traced_.values[id] || std::binary_search(in_shape.begin(), in_shape.end(), id)) continue;
    settings.dims.push_back({graph_.expressions.symbols[id].name, *symbols.values[id]});
  }
  return trial;
}

PlanResult PlanTrials::conclude(Plan plan, bool fits, KeptChoices keeps) const {
  PlanResult result{.fits = fits, .plan = std::move(plan)};
  const Settings& settings = result.plan.settings;
  GraphCheck check(original_, settings);
  check.partition();
  check.measure_memory(false);
  result.checked = std::move(check).finish();
  result.warnings = std::move(result.checked.warnings);

  const Bytes need = result.plan.device_bytes;
  if (settings.device && need.known() && need.fits(*settings.device_budget()) == false) {
    result.least_device_memory = least_memory_for(need.at_least(), settings, keeps);
    result.least_preset = smallest_preset(*result.least_device_memory);
  }
  return result;
}

int64_t last_passing(int64_t passing, int64_t limit, const std::function<bool(int64_t)>& passes) {
  int64_t failing = limit + 1;
  for (int64_t step = 1; passing + 1 < failing;) {
    step = std::min(step, (failing - passing) / 2);
    if (passes(passing + step)) {
      passing += step;
      step *= 2;
    } else {
      failing = passing + step;
    }
  }
  return passing;
}

}  // namespace fxfit
