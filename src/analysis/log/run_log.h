#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/device/recording.h"
#include "analysis/events/live_at_peak.h"
#include "analysis/events/peak.h"
#include "analysis/log/source.h"
#include "fxfit/analysis/graph_result.h"

namespace fxfit {

inline constexpr size_t kTensorsShown = 8;  // Of those that are live at a peak.

// How much a run is to find out.
enum class RunDetail : uint8_t {
  kPassOrFail,  // Only whether it fits, so it stops where it has allocated too much.
  kVerdict,     // The peaks too. The reserved bytes are not searched for.
  kFigures,     // The reserved bytes too, and the tensors at the worst moment.
  kSubgraphs,   // Whether each subgraph fits, with the allocator.
  kTimeline,    // Every span, so no subgraph may be skipped. It has no verdict.
};

// One subgraph at its worst, over all passes.
struct SubgraphNeed {
  DeviceSplit device;
  Bytes statistics;  // On the device or the host.
  Bytes offloaded;   // Of those, on the host.
  std::optional<bool> fits;
  Bytes peak_of_activations;
};

struct RunOutcome {
  RunResult run;
  std::vector<SubgraphNeed> subgraphs;
  Findings findings;
  std::vector<OperatorCalls> library_calls;  // What modifiers call outside the graph.
  bool is_whole_job = true;  // False where the source left something out, which makes every figure unknown.
};

// Plays a source, and gives what it needs of the device and the host.
RunOutcome run_source(Source& source, const Settings& settings, RunDetail detail);

// Listens to a source. The source divides its run into spans, and the log keeps the worst moment of each.
class RunLog {
 public:
  RunLog(const Source& source, const Settings& settings, RunDetail detail);

  Events& events() { return events_; }
  [[nodiscard]] bool wants_every_step() const { return detail_ == RunDetail::kTimeline; }
  // An allocator's gaps shift from one layer to the next, so no layer is like another. In expandable segments they
  // shift by little, unless experts scatter small blocks among large ones.
  [[nodiscard]] bool follows_gaps(bool has_experts) const {
    if (detail_ == RunDetail::kSubgraphs) return false;
    return settings_.allocator == Allocator::kCaching || (settings_.allocator == Allocator::kExpandable && has_experts);
  }
  // For what a source knows and its events do not show, such as the weights that the host holds from the start.
  RunOutcome& outcome() { return outcome_; }
  [[nodiscard]] const Holdings& now(Place place) const { return peak_.now(place); }
  [[nodiscard]] const SubgraphNeed& need_of(uint32_t subgraph) const { return pass_needs_[subgraph]; }

  // Ends a span. What follows belongs to this subgraph, or to none.
  void begin(std::optional<uint32_t> subgraph, Phase phase);
  // Call it before each of a run's steps. For a timeline it begins a span now and then.
  void pace(size_t step, size_t steps);
  // What follows is the saving of a calibrated model.
  void begin_saving();
  // The device's peak since the last call.
  Bytes take_peak();
  // What follows is a pass of these modifiers over the model.
  void begin_pass(std::string_view modifiers);
  // What the statistics hold now is what the current subgraph collects.
  void note_statistics();
  // For a subgraph that is not played.
  void skip(uint32_t subgraph, const SubgraphNeed& need) {
    pass_needs_[subgraph] = need;
    recording_.abridge();
  }
  // Steps within a subgraph may be left out too.
  void make_brief() {
    recording_.make_brief();
    subgraph_recording_.make_brief();
  }
  void note_holes(int64_t count) { recording_.note_holes(count); }
  // Ends a run that is only to pass or fail, if it has failed.
  void stop_if_over_budget() const;

  RunOutcome finish();

 private:
  std::vector<EventSink*> sinks();
  void next_span();
  void end_span();
  void judge_subgraph();
  [[nodiscard]] Moment worst_of_span() const;
  [[nodiscard]] DeviceNeed device_need() const;

  const Source& source_;
  const Settings& settings_;
  RunDetail detail_;
  PeakSink peak_;
  LiveAtPeakSink live_{peak_};
  DeviceRecording recording_;
  DeviceRecording subgraph_recording_;
  Events events_;

  std::string modifiers_;
  std::optional<uint32_t> subgraph_;
  std::vector<SubgraphNeed> pass_needs_;
  std::optional<std::pair<Bytes, size_t>> before_saving_;  // The peak, and the recording's steps, until then.
  Bytes device_peak_;
  Bytes recent_peak_;
  Bytes host_peak_;
  RunOutcome outcome_;
};

}  // namespace fxfit
