#include "report/findings/shortfall.h"

#include <fmt/format.h>

#include "fxfit/core/text.h"
#include "fxfit/core/units.h"
#include "report/findings/wording.h"

namespace fxfit {
namespace {

std::string over_budget(Bytes need, int64_t budget) {
  return fmt::format("needs {}, {} more than the {} available", format_size(need),
                     format_size(need.at_least() - budget), format_size(budget));
}

std::string where(const GraphResult& graph, const DeviceSplit& device, const Peak* peak) {
  if (device.linear) {
    const std::string linear = excerpt(graph.strings[device.linear]);
    if (device.phase == Phase::kSearching) return fmt::format(", while searching for the scales of {}", linear);
    return fmt::format(", while {} {}", spelling(device.phase), linear);
  }
  if (peak == nullptr) return "";
  return fmt::format(", at node {}{}", excerpt(peak->node), peak->module.empty() ? "" : " in " + excerpt(peak->module));
}

std::string holdings(const GraphResult& graph, const DeviceSplit& device, const Peak* peak, const Settings& settings) {
  std::string parts = format_size(device.weights) + " of weights";
  const auto add = [&](Bytes bytes, std::string_view what) {
    if (bytes.at_least() > 0) parts += fmt::format(", {} {}", format_size(bytes), what);
  };
  add(device.statistics, fmt::format("of {}", statistics_noun(settings.calibration)));
  add(device.activations, "of activations");
  add(device.solver, "for the solver");
  return parts + where(graph, device, peak);
}

}  // namespace

std::string subgraph_subject(const GraphResult& graph, size_t index) {
  const std::span<const StringId> targets = graph.names(graph.subgraphs[index].targets);
  if (targets.empty()) return fmt::format("subgraph {}", index);
  const std::string last = targets.size() == 1 ? "" : " to " + excerpt(graph.strings[targets.back()]);
  return fmt::format("subgraph {} ({}{})", index, excerpt(graph.strings[targets.front()]), last);
}

std::string worst_moment(const GraphResult& graph, const SubgraphResult& subgraph, const Settings& settings) {
  return holdings(graph, subgraph.device, subgraph.peak.get(), settings);
}

std::string subgraph_shortfall(const GraphResult& graph, const SubgraphResult& subgraph, const Settings& settings) {
  const Bytes need = subgraph.device.total();
  const int64_t budget = *settings.device_budget();
  return over_budget(need, budget) + ": " + worst_moment(graph, subgraph, settings);
}

std::string whole_model_shortfall(const GraphResult& graph, const Settings& settings) {
  const WholeModelResult& whole = graph.whole_model;
  return over_budget(whole.device.total(), *settings.device_budget()) + ": " +
         holdings(graph, whole.device, whole.peak.get(), settings);
}

std::string host_shortfall(const GraphResult& graph, size_t subgraph_index, const Settings& settings) {
  const SubgraphResult& subgraph = graph.subgraphs[subgraph_index];
  const Bytes weights = graph.whole_model.device.weights;
  const int64_t offloaded = subgraph.host_bytes.at_least() - (weights + subgraph.host_cache_bytes).at_least();
  return fmt::format(
      "{}: {} of weights, {} of cached activations{}, at {}",
      over_budget(subgraph.host_bytes, *settings.host_memory_bytes), format_size(weights),
      format_size(subgraph.host_cache_bytes),
      offloaded > 0 ? fmt::format(", {} of {}", format_size(offloaded), statistics_noun(settings.calibration)) : "",
      subgraph_subject(graph, subgraph_index));
}

}  // namespace fxfit
