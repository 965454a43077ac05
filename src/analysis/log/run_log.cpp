#include "analysis/log/run_log.h"

#include <utility>

#include "analysis/device/verdict.h"

namespace fxfit {
namespace {

// A timeline has about this many spans, or one for each phase of each subgraph if those are more.
constexpr size_t kTimelineSpans = 400;

struct OverBudget : std::exception {};

BytesByPurpose totals(const Holdings& holdings) {
  BytesByPurpose bytes{};
  for (size_t purpose = 0; purpose < bytes.size(); ++purpose) bytes[purpose] = holdings.by_purpose[purpose].total();
  return bytes;
}

// Marks as unknown the part of a moment that is likeliest to hold more.
void leave_open(Moment& moment) {
  const bool is_recorded = moment.device.of(Purpose::kTensors) != Bytes();
  moment.device.of(is_recorded ? Purpose::kTensors : Purpose::kActivations) += Bytes::unknown();
}

// If either moment is unknown, so is the worse one.
DeviceSplit worse(const DeviceSplit& first, const DeviceSplit& second) {
  DeviceSplit split = second.total().at_least() > first.total().at_least() ? second : first;
  if (split.total().known() && !(first.total() + second.total()).known()) split.activations += Bytes::unknown();
  return split;
}

}  // namespace

RunOutcome run_source(Source& source, const Settings& settings, RunDetail detail) {
  RunLog log(source, settings, detail);
  try {
    source.play(log);
    return log.finish();
  } catch (const OverBudget&) {
    return {.run = {.device = {Bytes::unknown(), Bytes::unknown(), false}}};
  }
}

RunLog::RunLog(const Source& source, const Settings& settings, RunDetail detail)
    : source_(source), settings_(settings), detail_(detail), events_(sinks()), pass_needs_(source.subgraphs()) {
  outcome_.subgraphs.resize(source.subgraphs());
}

std::vector<EventSink*> RunLog::sinks() {
  std::vector<EventSink*> sinks{&peak_};
  if (detail_ > RunDetail::kVerdict) sinks.push_back(&live_);
  if (replays_allocator(settings_) && detail_ != RunDetail::kTimeline) sinks.push_back(&recording_);
  if (detail_ == RunDetail::kSubgraphs) sinks.push_back(&subgraph_recording_);
  return sinks;
}

void RunLog::begin(std::optional<uint32_t> subgraph, Phase phase) {
  end_span();
  if (subgraph != subgraph_) judge_subgraph();
  subgraph_ = subgraph;
  events_.mark({.phase = phase});
  peak_.restart();
  live_.restart();
}

void RunLog::next_span() {
  end_span();
  peak_.restart();
  live_.restart();
}

void RunLog::pace(size_t step, size_t steps) {
  if (wants_every_step() && step > 0 && step % (steps / kTimelineSpans + 1) == 0) next_span();
}

void RunLog::begin_saving() {
  begin_pass({});
  before_saving_ = {device_peak_, recording_.steps().size()};
  begin(std::nullopt, Phase::kSaving);
}

Bytes RunLog::take_peak() {
  next_span();
  return std::exchange(recent_peak_, {});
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

void RunLog::stop_if_over_budget() const {
  if (detail_ != RunDetail::kPassOrFail) return;
  if (peak_.peak(Place::kDevice).at_least() > settings_.allocator_room().value_or(INT64_MAX)) throw OverBudget();
}

void RunLog::end_span() {
  const Bytes peak = peak_.peak(Place::kDevice);
  if (detail_ == RunDetail::kFigures && peak.at_least() > device_peak_.at_least()) outcome_.run.worst = worst_of_span();
  if (detail_ == RunDetail::kTimeline && peak + peak_.peak(Place::kHost) != Bytes()) {
    outcome_.run.timeline.push_back(worst_of_span());
  }
  stop_if_over_budget();
  device_peak_ = larger(device_peak_, peak);
  recent_peak_ = larger(recent_peak_, peak);
  host_peak_ = larger(host_peak_, peak_.peak(Place::kHost));
  if (!subgraph_) return;

  using enum Purpose;
  const Holdings& worst = peak_.worst(Place::kDevice);
  DeviceSplit split{.weights = worst[kWeights],
                    .statistics = worst[kStatistics],
                    .activations = worst[kActivations] + worst[kWorkspace] + worst[kCache] + worst[kKvCache],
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

Moment RunLog::worst_of_span() const {
  const Holdings& worst = peak_.worst(Place::kDevice);
  Moment moment{.phase = worst.mark.phase,
                .subgraph = subgraph_,
                .modifier = modifiers_,
                .device = totals(worst),
                .host = totals(peak_.worst(Place::kHost))};
  for (const TaggedBytes& held : live_.largest(kTensorsShown)) {
    LiveTensor& tensor = moment.largest.emplace_back(source_.describe(held.tensor));
    tensor.bytes = held.bytes;
    tensor.count = held.count;
  }
  source_.locate(worst.mark, moment);
  if (!peak_.peak(Place::kDevice).known() && worst.all.total().known()) leave_open(moment);
  return moment;
}

DeviceNeed RunLog::device_need() const {
  const Bytes allocated = device_peak_ + (outcome_.is_whole_job ? Bytes() : Bytes::unknown());
  if (detail_ == RunDetail::kFigures) return judge_device(recording_, allocated, settings_);
  if (detail_ == RunDetail::kTimeline) return {allocated, allocated};
  return {allocated, allocated, fits_device(recording_, allocated, settings_)};
}

RunOutcome RunLog::finish() {
  begin_pass({});
  const Bytes unmodelled = outcome_.is_whole_job ? Bytes() : Bytes::unknown();
  RunResult& run = outcome_.run;
  run.host.growth = excess(host_peak_, run.host.model) + unmodelled;
  judge_host(run.host, settings_);
  run.device = device_need();
  if (before_saving_ && detail_ == RunDetail::kFigures) {
    const auto [peak, steps] = *before_saving_;
    recording_.keep_first(steps);
    run.before_saving = peak == device_peak_ ? run.device : judge_device(recording_, peak + unmodelled, settings_);
  }
  // The moment that holds the most for certain need not be the worst one.
  if (!run.device.allocated.known() && run.worst.device.total().known()) leave_open(run.worst);
  if (!run.device.allocated.known() && !run.timeline.empty()) {
    leave_open(*std::ranges::max_element(run.timeline, {},
                                         [](const Moment& moment) { return moment.device.total().at_least(); }));
  }
  for (SubgraphNeed& need : outcome_.subgraphs) {
    need.device.solver += unmodelled;
    need.statistics += unmodelled;
    if (need.fits != false) need.fits = fits_device({}, need.device.total(), settings_);
  }
  return std::move(outcome_);
}

}  // namespace fxfit
