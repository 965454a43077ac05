#include "fxfit/analysis/graph_check.h"

#include <algorithm>

#include "analysis/job/memory_details.h"
#include "analysis/job/optimal_cuts.h"
#include "analysis/modules/experts.h"
#include "analysis/modules/targets.h"
#include "analysis/partition/partition.h"
#include "analysis/schemas/schemas.h"
#include "analysis/sizes/signature.h"

namespace fxfit {
namespace {

template <class Item>
void append(std::vector<Item>& items, const std::vector<Item>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

// Takes typed findings, or sentences from an analysis that still words its own.
void take_findings(const auto& source, GraphResult& result) {
  if constexpr (requires { source.findings; }) append(result.findings, source.findings);
  if constexpr (requires { source.notes; }) append(result.notes, source.notes);
  if constexpr (requires { source.warnings; }) append(result.warnings, source.warnings);
}

bool computes_nothing(const Graph& graph) {
  return std::none_of(graph.main.nodes.begin(), graph.main.nodes.end(), [](const Node& node) {
    return node.kind == NodeKind::kOperator || node.kind == NodeKind::kOpaqueModule;
  });
}

void measure_subgraphs(const MemoryDetails& details, CostModel& costs, const Pipeline& pipeline, const EvenCuts& cuts,
                       const Settings& settings, std::vector<SubgraphResult>& subgraphs) {
  const auto measure = [&](size_t index, bool is_largest) {
    const Range positions = cuts[index].positions;
    const Profile& profile = costs.measure(pipeline, positions, settings, subgraphs[index]);
    if (is_largest || subgraphs[index].fits == false) {
      subgraphs[index].peak = details.peak(profile, positions.of(pipeline.order.nodes));
    }
  };
  size_t largest = 0;
  for (size_t index = 0; index < cuts.size(); ++index) {
    measure(index, false);
    if (subgraphs[index].device.total().at_least() > subgraphs[largest].device.total().at_least()) largest = index;
  }
  measure(largest, true);
}

void mark_subgraphs(const Graph& graph, const RunOrder& program, const RunOrder& order, const EvenCuts& cuts,
                    Timeline& timeline) {
  IdVector<NodeId, uint32_t> subgraph_of(graph.main.nodes.size());
  for (uint32_t index = 0; index < cuts.size(); ++index) {
    const Range positions = cuts[index].positions;
    for (NodeId node : positions.of(order.nodes)) subgraph_of[node] = index;
  }
  for (size_t step = 0; step < program.nodes.size(); ++step)
    timeline.steps[step].subgraph = subgraph_of[program.nodes[step]];
}

}  // namespace

GraphCheck::GraphCheck(Graph graph, const Settings& settings) : graph_(std::move(graph)), settings_(settings) {
  result_.program = graph_.program;
  result_.format = graph_.format;
  result_.signature = name_signature(graph_);
  SymbolBinding binding = bind_symbols(graph_, result_.signature.inputs, settings);
  symbols_ = std::move(binding.symbols);
  take_findings(binding, result_);
  if (computes_nothing(graph_)) result_.findings.emplace_back(EmptyGraph());
  sizes_.emplace(graph_, symbols_);
  record_sizes();
  if (settings.calibration != Calibration::kNone) warn_of_traced_sizes();
}

void GraphCheck::record_sizes() {
  for (size_t index = 0; index < graph_.user_inputs.size(); ++index) {
    const ValueId input = graph_.user_inputs[index];
    if (!input || !graph_.values[input].type) continue;
    InputShape& shape = result_.shapes.emplace_back(InputShape{result_.signature.inputs[index]});
    for (ExprId size : graph_.sizes_of(graph_.values[input].type)) shape.sizes.push_back((*sizes_)[size]);
    if (std::ranges::count(shape.sizes, std::optional<int64_t>(0)) > 0)
      result_.findings.emplace_back(EmptyInput{shape.name});
  }
  for (SymbolId id : graph_.expressions.symbols.ids()) {
    result_.dims.push_back({graph_.expressions.symbols[id].name, symbols_.values[id]});
  }
}

void GraphCheck::warn_of_traced_sizes() {
  const ValueId input = batch_input(graph_);
  if (!input || sizes_->tensor(input) == nullptr || !settings_.shapes.empty()) return;
  const std::vector<SymbolId> symbols = symbols_in(graph_.expressions, graph_.sizes_of(graph_.values[input].type));
  for (SymbolId symbol : symbols) {
    for (const DimBinding& dim : settings_.dims) {
      if (dim.symbol == graph_.expressions.symbols[symbol].name) return;
    }
  }
  result_.findings.emplace_back(CalibratedAtExample{sizes_->tensor(input)->sizes, symbols.empty()});
}

void GraphCheck::count_schemas() { result_.schemas = summarize_schemas(graph_, *sizes_, settings_.schema_key); }

void GraphCheck::partition() {
  if (settings_.calibration != Calibration::kNone) {
    split_experts(graph_);
    sizes_.emplace(graph_, symbols_);
  }
  Targets targets = select_targets(graph_, *sizes_, settings_.targets);
  result_.patterns = std::move(targets.patterns);
  result_.default_target = settings_.targets.empty();
  append(result_.findings, targets.findings);
  if (settings_.calibration != Calibration::kNone && settings_.attention == AttentionKernel::kFlash &&
      cuts_open_fused_attention(graph_, targets.modules)) {
    result_.findings.emplace_back(EagerAttentionNotCounted());
  }
  order_ = pipeline_order(graph_, targets.modules);
  list_subgraphs(graph_, order_, EvenCuts(order_, settings_.targets_per_subgraph), result_);
}

void GraphCheck::measure_memory(bool with_timeline) {
  CostModel costs(graph_, *sizes_, settings_);
  const MemoryDetails details{graph_, *sizes_, costs};
  const EvenCuts cuts(order_, settings_.targets_per_subgraph);

  const RunOrder program = program_order(graph_);
  const Profile& whole = costs.measure_whole(program, settings_, result_.whole_model);
  result_.whole_model.peak = details.peak(whole, program.nodes);
  result_.peak_activation_bytes = whole.peak_activations;
  result_.peak_with_workspace_bytes = whole.peak_with_workspace;
  result_.weight_bytes = costs.memory().weights().read;
  result_.unread_weight_bytes = costs.memory().weights().unread;
  if (with_timeline)
    mark_subgraphs(graph_, program, order_, cuts, result_.timeline.emplace(details.timeline(whole, program.nodes)));

  const Pipeline pipeline = costs.pipeline(order_);
  measure_subgraphs(details, costs, pipeline, cuts, settings_, result_.subgraphs);
  if (settings_.cuts == Cuts::kOptimal)
    result_.optimal_cuts = find_optimal_cuts(graph_, costs, pipeline, cuts, settings_);

  result_.unmodelled_ops = details.unmodelled_ops();
  if (!result_.whole_model.device.total().known() || !result_.subgraphs.front().host_bytes.known()) {
    append(result_.findings, details.unknowns(symbols_));
  }
  if (costs.calibration()) append(result_.warnings, costs.calibration()->warnings());
}

GraphResult GraphCheck::finish() && {
  result_.strings = std::move(graph_.strings);
  return std::move(result_);
}

}  // namespace fxfit
