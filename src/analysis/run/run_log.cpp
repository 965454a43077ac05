#include "analysis/run/run_log.h"

#include <utility>

#include "analysis/device/verdict.h"

namespace fxfit {
namespace {

BytesByPurpose totals(const Holdings& holdings) {
  BytesByPurpose bytes;
  for (size_t purpose = 0; purpose < bytes.size(); ++purpose) bytes[purpose] = holdings.by_purpose[purpose].total();
  return bytes;
}

// If either moment is unknown, so is the worse one.
DeviceSplit worse(const DeviceSplit& first, const DeviceSplit& second) {
  DeviceSplit split = second.total().at_least() > first.total().at_least() ? second : first;
  if (split.total().known() && !(first.total() + second.total()).known()) split.activations += Bytes::unknown();
  return split;
}

}  // namespace

RunLog::RunLog(const SizedModel& sized, const Settings& settings, size_t subgraphs, RunDetail detail)
    : sized_(sized), settings_(settings), detail_(detail), events_(sinks()), pass_needs_(subgraphs) {
  outcome_.subgraphs.resize(subgraphs);
}

std::vector<EventSink*> RunLog::sinks() {
  std::vector<EventSink*> sinks{&peak_};
  if (detail_ != RunDetail::kVerdict) sinks.push_back(&live_);
  if (needs_recording(settings_) && detail_ != RunDetail::kTimeline) sinks.push_back(&recording_);
  if (detail_ == RunDetail::kSubgraphs) sinks.push_back(&subgraph_recording_);
  return sinks;
}

void RunLog::begin(std::optional<uint32_t> subgraph, Phase phase) {
  end_stretch();
  if (subgraph != subgraph_) judge_subgraph();
  subgraph_ = subgraph;
  events_.mark({.phase = phase});
  peak_.restart();
  live_.restart();
}

void RunLog::begin_pass(std::string_view modifiers) {
  begin(std::nullopt, Phase::kPreparing);
  modifiers_ = modifiers;
  for (size_t index = 0; index < pass_needs_.size(); ++index) {
    const SubgraphNeed pass = std::exchange(pass_needs_[index], {});
    SubgraphNeed& all = outcome_.subgraphs[index];
    all = {worse(all.device, pass.device), larger(all.statistics, pass.statistics),
           larger(all.offloaded, pass.offloaded), pass.fits == false ? pass.fits : all.fits,
           larger(all.peak_of_activations, pass.peak_of_activations)};
  }
}

void RunLog::note_statistics() {
  SubgraphNeed& need = pass_needs_[*subgraph_];
  need.offloaded = now(Place::kHost)[Purpose::kStatistics];
  need.statistics = now(Place::kDevice)[Purpose::kStatistics] + need.offloaded;
}

void RunLog::end_stretch() {
  const Bytes peak = peak_.peak(Place::kDevice);
  if (detail_ != RunDetail::kVerdict && peak.at_least() > device_peak_.at_least())
    outcome_.run.worst = describe_stretch();
  if (detail_ == RunDetail::kTimeline && peak + peak_.peak(Place::kHost) != Bytes()) {
    outcome_.run.timeline.push_back(describe_stretch());
  }
  device_peak_ = larger(device_peak_, peak);
  host_peak_ = larger(host_peak_, peak_.peak(Place::kHost));
  if (!subgraph_) return;

  using enum Purpose;
  const Holdings& worst = peak_.worst(Place::kDevice);
  DeviceSplit split{.weights = worst[kWeights],
                    .statistics = worst[kStatistics],
                    .activations = worst[kActivations] + worst[kWorkspace] + worst[kCache],
                    .solver = worst[kSolver],
                    .phase = worst.mark.phase,
                    .linear = worst.mark.module};
  if (!peak.known() && split.total().known()) split.activations += Bytes::unknown();
  SubgraphNeed& need = pass_needs_[*subgraph_];
  need.device = worse(need.device, split);
  need.peak_of_activations = larger(need.peak_of_activations, peak_.peak_of_activations(Place::kDevice));
}

void RunLog::judge_subgraph() {
  if (detail_ != RunDetail::kSubgraphs) return;
  if (subgraph_) {
    SubgraphNeed& need = pass_needs_[*subgraph_];
    need.fits = fits_device(subgraph_recording_, need.device.total(), settings_);
  }
  subgraph_recording_.restart();
}

Stretch RunLog::describe_stretch() const {
  const Holdings& worst = peak_.worst(Place::kDevice);
  const Graph& graph = sized_.graph;
  Stretch stretch{.phase = worst.mark.phase,
                  .subgraph = subgraph_,
                  .modifier = modifiers_,
                  .device = totals(worst),
                  .host = totals(peak_.worst(Place::kHost)),
                  .largest = sized_.describe(live_.largest(kTensorsShown))};
  if (worst.mark.module) {
    stretch.module = graph.strings[worst.mark.module];
  } else if (worst.mark.step > 0) {
    stretch.module = graph.path_of(graph.main.nodes[NodeId(worst.mark.step)].call);
  }
  Bytes& activations = stretch.device[static_cast<size_t>(Purpose::kActivations)];
  if (!peak_.peak(Place::kDevice).known() && worst.all.total().known()) activations += Bytes::unknown();
  return stretch;
}

RunOutcome RunLog::finish(Bytes weights_on_host, bool is_modelled) {
  begin_pass({});
  const Bytes unmodelled = is_modelled ? Bytes() : Bytes::unknown();
  RunResult& run = outcome_.run;
  run.host.model = weights_on_host;
  run.host.growth = excess(host_peak_, weights_on_host) + unmodelled;
  const Bytes allocated = device_peak_ + unmodelled;
  if (detail_ == RunDetail::kFigures) {
    run.device = judge_device(recording_, allocated, settings_);
  } else {
    run.device = {allocated, allocated, fits_device(recording_, allocated, settings_)};
  }
  for (SubgraphNeed& need : outcome_.subgraphs) {
    need.device.solver += unmodelled;
    need.statistics += unmodelled;
    if (need.fits != false) need.fits = fits_device({}, need.device.total(), settings_);
  }
  return std::move(outcome_);
}

}  // namespace fxfit
