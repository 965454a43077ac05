#include "analysis/job/cost_model.h"

#include <algorithm>

namespace fxfit {
namespace {

std::optional<int64_t> batch_size(const Graph& graph, const BoundSizes& sizes) {
  const ValueId input = batch_input(graph);
  if (!input) return std::nullopt;
  const std::optional<int64_t> batch = sizes[graph.sizes_of(graph.values[input].type).front()];
  return batch ? std::optional(std::max<int64_t>(*batch, 1)) : std::nullopt;
}

std::optional<bool> fits_in(Bytes bytes, std::optional<int64_t> budget) {
  return budget ? bytes.fits(*budget) : std::nullopt;
}

}  // namespace

ValueId batch_input(const Graph& graph) {
  for (ValueId input : graph.user_inputs) {
    if (input && graph.values[input].type && !graph.sizes_of(graph.values[input].type).empty()) return input;
  }
  return {};
}

CostModel::CostModel(const Graph& graph, const BoundSizes& sizes, const Settings& settings)
    : CostModel(graph, sizes, settings,
                settings.calibration == Calibration::kNone ? std::vector<Linear>() : find_linears(graph, sizes)) {}

CostModel::CostModel(const Graph& graph, const BoundSizes& sizes, const Settings& settings, std::vector<Linear> linears)
    : batch_(batch_size(graph, sizes)),
      memory_(graph, sizes, settings.attention, find_output_head(graph, sizes, linears)) {
  if (settings.calibration != Calibration::kNone)
    calibration_.emplace(graph, memory_.storages(), std::move(linears), settings);
}

CalibrationCost CostModel::cost_of(const Profile& profile, std::span<const NodeId> nodes, const Settings& settings) {
  if (calibration_) return calibration_->cost(nodes, profile, settings, batch_);
  return {.device = {.weights = profile.weights, .activations = profile.peak_with_workspace}};
}

Bytes CostModel::host_cache(const Pipeline& pipeline, Range positions, const Settings& settings) const {
  const Bytes one_batch = larger(pipeline.crossing[positions.begin], pipeline.crossing[positions.end]);
  if (!calibration_) return one_batch;
  return batch_ ? one_batch * ceil_div(settings.samples, *batch_) : one_batch + Bytes::unknown();
}

const Profile& CostModel::measure(const Pipeline& pipeline, Range positions, const Settings& settings,
                                  SubgraphResult& subgraph) {
  const Profile& profile = memory_.profile(pipeline.order, positions);
  const CalibrationCost cost = cost_of(profile, positions.of(pipeline.order.nodes), settings);
  subgraph.peak_activation_bytes = profile.peak_activations;
  subgraph.device = cost.device;
  subgraph.statistics_bytes = cost.statistics;
  subgraph.expert_statistics_bytes = cost.expert_statistics;
  subgraph.host_cache_bytes = host_cache(pipeline, positions, settings);
  subgraph.host_bytes = memory_.weights().resident + subgraph.host_cache_bytes + cost.offloaded;
  subgraph.fits = fits_in(cost.device.total(), settings.device_budget());
  subgraph.host_fits = fits_in(subgraph.host_bytes, settings.host_memory_bytes);
  return profile;
}

bool CostModel::fits(const Pipeline& pipeline, Range positions, const Settings& settings) {
  // The host's least need is known without tracing anything.
  const Bytes host = memory_.weights().resident + host_cache(pipeline, positions, settings);
  if (fits_in(host, settings.host_memory_bytes) == false) return false;
  SubgraphResult subgraph;
  measure(pipeline, positions, settings, subgraph);
  return passes(subgraph, settings);
}

const Profile& CostModel::measure_whole(const RunOrder& program, const Settings& settings, WholeModelResult& whole) {
  const Profile& profile = memory_.profile(program, program.all());
  whole.device = cost_of(profile, program.nodes, settings).device;
  whole.device.weights = memory_.weights().resident;
  whole.fits = fits_in(whole.device.total(), settings.device_budget());
  return profile;
}

bool passes(const SubgraphResult& subgraph, const Settings& settings) {
  return (!settings.device || subgraph.fits == true) && (!settings.host_memory_bytes || subgraph.host_fits == true);
}

}  // namespace fxfit
