#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "analysis/device/recording.h"
#include "analysis/events/live_at_peak.h"
#include "analysis/events/peak.h"
#include "analysis/run/sized_model.h"
#include "fxfit/analysis/graph_result.h"

namespace fxfit {

inline constexpr size_t kTensorsShown = 5;  // Of those that are live at a peak.

// How much a run is to find out.
enum class RunDetail : uint8_t {
  kVerdict,    // Whether it fits. The reserved bytes are not searched for.
  kFigures,    // Those too, and the tensors at the worst moment.
  kSubgraphs,  // Whether each subgraph fits, with the allocator.
  kTimeline,   // Every stretch, so no subgraph may be skipped. It has no verdict.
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
};

// Listens to a run, a stretch at a time, and gives its outcome. It must outlive the buffers of its events.
class RunLog {
 public:
  RunLog(const SizedModel& sized, const Settings& settings, size_t subgraphs, RunDetail detail);

  Events& events() { return events_; }
  [[nodiscard]] bool wants_every_step() const { return detail_ == RunDetail::kTimeline; }
  [[nodiscard]] const DeviceRecording& recording() const { return recording_; }
  [[nodiscard]] const Holdings& now(Place place) const { return peak_.now(place); }
  [[nodiscard]] const SubgraphNeed& need_of(uint32_t subgraph) const { return pass_needs_[subgraph]; }

  // Ends a stretch. What follows belongs to this subgraph, or to none.
  void begin(std::optional<uint32_t> subgraph, Phase phase);
  // What follows is a pass of these modifiers over the model.
  void begin_pass(std::string_view modifiers);
  // What the statistics hold now is what the current subgraph collects.
  void note_statistics();
  // For a subgraph that is skipped.
  void set_need(uint32_t subgraph, const SubgraphNeed& need) { pass_needs_[subgraph] = need; }

  // `weights_on_host` is what the host holds before the run. Leaves the host's verdict to the caller.
  RunOutcome finish(Bytes weights_on_host, bool is_modelled);

 private:
  std::vector<EventSink*> sinks();
  void end_stretch();
  void judge_subgraph();
  [[nodiscard]] Stretch describe_stretch() const;

  const SizedModel& sized_;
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
  Bytes device_peak_;
  Bytes host_peak_;
  RunOutcome outcome_;
};

}  // namespace fxfit
