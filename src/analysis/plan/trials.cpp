#include "analysis/plan/trials.h"

#include <algorithm>
#include <utility>

#include "analysis/job/figures.h"
#include "analysis/plan/larger_device.h"
#include "analysis/sizes/signature.h"

namespace fxfit {
namespace {

std::span<const ExprId> input_sizes(const Graph& graph) {
  const ValueId input = batch_input(graph);
  return input ? graph.sizes_of(graph.values[input].type) : std::span<const ExprId>();
}

}  // namespace

Trials::Trials(Graph graph, const Settings& settings)
    : model_(std::move(graph), settings),
      signature_(name_signature(model_.graph())),
      traced_(bind_symbols(model_.graph(), signature_.inputs, Settings()).symbols),
      given_(model_, bind_symbols(model_.graph(), signature_.inputs, settings).symbols, settings) {}

Job Trials::under(const Settings& settings) const {
  return given_.with(bind_symbols(model_.graph(), signature_.inputs, settings).symbols, settings);
}

SymbolId Trials::symbol_of(size_t dimension) const {
  const std::span<const ExprId> sizes = input_sizes(model_.graph());
  if (dimension >= sizes.size()) return {};
  const std::vector<SymbolId> symbols = symbols_in(model_.graph().expressions, sizes.subspan(dimension, 1));
  return symbols.size() == 1 ? symbols.front() : SymbolId();
}

// Export records 2 as the least size, though the program takes 1 as well.
int64_t Trials::least_value(SymbolId symbol) const {
  const int64_t recorded = model_.graph().expressions.symbols[symbol].min.value_or(1);
  return recorded > 2 ? recorded : 1;
}

// Other inputs may share the symbol, so their shapes are not kept as they were given, but as the symbols that they set.
// Names that this graph lacks are kept, since another graph may have them.
Job Trials::with(const Job& job, SymbolId symbol, int64_t value) const {
  const Graph& graph = model_.graph();
  SymbolValues symbols = job.symbols();
  symbols.values[symbol] = value;
  symbols.is_traced[symbol] = traced_.is_traced[symbol] && traced_.values[symbol] == value;
  const Job sized = job.with(symbols, job.settings());

  Settings settings = job.settings();
  const BindableNames own = bindable_names(graph);
  std::erase_if(settings.shapes, [&](const ShapeBinding& shape) {
    return std::ranges::count(own.inputs, shape.input) + std::ranges::count(own.placeholders, shape.input) > 0;
  });
  std::erase_if(settings.dims, [&](const DimBinding& dim) { return std::ranges::count(own.symbols, dim.symbol) > 0; });
  const ValueId input = batch_input(graph);
  std::vector<SymbolId> in_shape;
  if (const BoundTensor* tensor = sized.sizes().tensor(input)) {
    const auto position = std::ranges::find(graph.user_inputs, input) - graph.user_inputs.begin();
    settings.shapes.push_back({signature_.inputs[static_cast<size_t>(position)], tensor->sizes});
    in_shape = symbols_in(graph.expressions, input_sizes(graph));
  }
  for (SymbolId id : graph.expressions.symbols.ids()) {
    if (symbols.values[id] == traced_.values[id] || std::ranges::binary_search(in_shape, id)) continue;
    settings.dims.push_back({graph.expressions.symbols[id].name, *symbols.values[id]});
  }
  return sized.with(std::move(settings));
}

PlanResult Trials::conclude(const Job& job) const {
  const Settings& settings = job.settings();
  PlanResult result;
  GraphResult& checked = result.checked;
  checked.signature = signature_;
  checked.findings = bind_symbols(model_.graph(), signature_.inputs, settings).findings;
  describe_job(job, checked);
  measure_job(job, checked);
  checked.strings = model_.graph().strings;
  result.fits = job.passes(checked.run);
  result.is_unknown = !result.fits && checked.run.device.fits != false && checked.run.host.fits != false;
  result.plan = plan_of(job, checked.run);

  const DeviceNeed& device = checked.run.device;
  if (device.fits == false && device.reserved.known()) {
    const LargerDevice larger_one = find_larger_device(settings, device.reserved, [&](const Settings& on) {
      return job.with(on).run(RunDetail::kPassOrFail).run.device.fits == true;
    });
    result.least_device_memory = larger_one.memory_bytes;
    result.least_preset = larger_one.preset;
  }
  return result;
}

Plan plan_of(const Job& job, const RunResult& run) {
  const Graph& graph = job.model().graph();
  Plan plan{.settings = job.settings(),
            .subgraphs = static_cast<int64_t>(job.cuts().size()),
            .device_bytes = run.device.allocated,
            .reserved_bytes = run.device.reserved,
            .host_bytes = run.host.total(),
            .disk_bytes = run.disk_bytes};
  plan.settings.targets = job.targets().patterns;
  const std::span<const ExprId> sizes = input_sizes(graph);
  if (sizes.size() > kBatchDimension) plan.batch = job.sizes()[sizes[kBatchDimension]];
  if (sizes.size() <= kSequenceDimension) return plan;
  const bool is_channels = sizes.size() > 3 && graph.expressions[sizes[kSequenceDimension]].op == ExprOp::kInteger;
  if (!is_channels) plan.sequence = job.sizes()[sizes[kSequenceDimension]];
  return plan;
}

}  // namespace fxfit
