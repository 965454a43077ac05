#include "analysis/run/forward.h"

#include "analysis/device/verdict.h"
#include "analysis/workspace/library_calls.h"

namespace fxfit {
namespace {

// A timeline shows a run in about this many stretches, or in one for each subgraph if those are more.
constexpr size_t kTimelineStretches = 400;

// One forward run, as a source of events.
class Forward {
 public:
  Forward(SizedModel& sized, const Settings& settings, size_t subgraphs, RunDetail detail, WeightHome home)
      : sized_(sized),
        home_(home),
        log_(sized, settings, subgraphs, detail),
        player_(log_.events(), blas_workspace(sized.memory.kernels())),
        waiting_(log_.events().allocate({on_host(), Purpose::kWeights, Place::kHost})) {
    if (home != WeightHome::kDevice) return;
    if (detail == RunDetail::kVerdict && !needs_recording(settings)) {  // No sink tells the weights apart.
      resident_.push_back(log_.events().allocate({sized.weights.resident, Purpose::kWeights}));
      return;
    }
    for (WeightId id : sized.graph.weights.ids()) {
      if (!sized.graph.weights[id].tied_to) resident_.push_back(load(id));
    }
  }

  void run(uint32_t index, const RunOrder& order, Range positions, Bytes cached) {
    log_.begin(index, Phase::kRunning);
    const Buffer cache = log_.events().allocate({cached, Purpose::kCache, Place::kHost});
    const Script script = sized_.memory.script(order, positions, View::kPython);
    std::vector<Buffer> weights;
    if (home_ != WeightHome::kDevice) {
      for (WeightId weight : script.weights) weights.push_back(load(weight));
    }
    Frame frame = player_.fetch(script);
    if (!log_.wants_every_step()) return player_.play(script, frame);
    const size_t stride = order.nodes.size() / kTimelineStretches + 1;
    player_.play(script, frame, Phase::kRunning, [&](uint32_t step, NodePlayer::Moment moment) {
      if (moment == NodePlayer::Moment::kBefore && step > 0 && step % stride == 0) log_.begin(index, Phase::kRunning);
    });
  }

  RunOutcome finish() {
    RunOutcome outcome = log_.finish(on_host(), true);
    if (home_ == WeightHome::kDisk) outcome.run.disk_bytes = sized_.weights.resident;
    return outcome;
  }

 private:
  [[nodiscard]] Bytes on_host() const { return home_ == WeightHome::kHost ? sized_.weights.resident : Bytes(); }
  Buffer load(WeightId weight) {
    return log_.events().allocate({sized_.bytes_of(weight), Purpose::kWeights, Place::kDevice, sized_.tag_of(weight)});
  }

  SizedModel& sized_;
  WeightHome home_;
  RunLog log_;
  NodePlayer player_;
  Buffer waiting_;
  std::vector<Buffer> resident_;
};

}  // namespace

RunOutcome run_subgraphs(SizedModel& sized, const Route& route, const Settings& settings, RunDetail detail) {
  Forward forward(sized, settings, route.subgraphs.size(), detail, settings.weights);
  for (uint32_t index = 0; index < route.subgraphs.size(); ++index) {
    const Range positions = route.subgraphs[index];
    forward.run(index, route.order, positions, larger(route.crossing[positions.begin], route.crossing[positions.end]));
  }
  RunOutcome outcome = forward.finish();
  outcome.run.runs_subgraphs = true;
  return outcome;
}

RunOutcome run_whole(SizedModel& sized, const RunOrder& program, const Settings& settings, RunDetail detail) {
  Forward forward(sized, settings, 1, detail, WeightHome::kDevice);
  forward.run(0, program, program.all(), {});
  return forward.finish();
}

}  // namespace fxfit
