#include "analysis/run/forward.h"

#include "analysis/workspace/library_calls.h"

namespace fxfit {
namespace {

// One forward run, a subgraph at a time.
class Forward final : public GraphSource {
 public:
  Forward(SizedModel& sized, const Route& route, WeightHome home, std::vector<CacheBlock> cache = {})
      : GraphSource(sized, route), home_(home), kv_cache_(std::move(cache)) {}

  void play(RunLog& log) override {
    const Bytes all_weights = sized().weights.resident;
    RunResult& run = log.outcome().run;
    if (home_ == WeightHome::kHost) run.host.model = all_weights;
    if (home_ == WeightHome::kDisk) run.disk_bytes = all_weights;
    NodePlayer player(log.events(), blas_workspace(sized().memory.kernels()));
    const Buffer waiting = log.events().allocate({run.host.model, Purpose::kWeights, Place::kHost});
    std::vector<Buffer> resident;
    for (WeightId id : sized().graph.weights.ids()) {
      if (home_ == WeightHome::kDevice && !sized().graph.weights[id].tied_to) resident.push_back(load(id, log));
    }
    for (uint32_t index = 0; index < subgraphs(); ++index) play_subgraph(index, player, log);
  }

 private:
  void play_subgraph(uint32_t index, NodePlayer& player, RunLog& log) {
    const Range positions = route().subgraphs[index];
    const std::span<const Bytes> crossing = route().crossing;
    log.begin(index, Phase::kRunning);
    const Bytes cached = crossing.empty() ? Bytes() : larger(crossing[positions.begin], crossing[positions.end]);
    const Buffer cache = log.events().allocate({cached, Purpose::kCache, Place::kHost});
    const Script script = sized().memory.script(route().order, positions, View::kPython);
    std::vector<Buffer> weights;
    if (home_ != WeightHome::kDevice) {
      for (WeightId weight : script.weights) weights.push_back(load(weight, log));
    }
    Frame frame = player.fetch(script);
    if (!log.wants_every_step() && kv_cache_.empty()) return player.play(script, frame);
    std::vector<Buffer> kept;
    player.play(script, frame, Phase::kRunning, [&](uint32_t step, NodePlayer::Moment moment) {
      if (moment != NodePlayer::Moment::kBefore) return;
      log.pace(step, route().order.nodes.size());
      while (kept.size() < kv_cache_.size() && kv_cache_[kept.size()].before.index <= script.nodes[step].index) {
        kept.push_back(log.events().allocate({kv_cache_[kept.size()].bytes, Purpose::kKvCache}));
      }
    });
  }

  Buffer load(WeightId weight, RunLog& log) const {
    return log.events().allocate({sized().bytes_of(weight), Purpose::kWeights, Place::kDevice, sized().tag_of(weight)});
  }

  WeightHome home_;
  std::vector<CacheBlock> kv_cache_;
};

}  // namespace

void GraphSource::locate(const Mark& mark, Moment& moment) const {
  const Graph& graph = sized_.graph;
  if (mark.module) {
    moment.module = graph.strings[mark.module];
  } else if (mark.step > 0) {
    moment.module = path_of(graph, {graph.main.nodes[NodeId(mark.step)].call, mark.copy});
  }
}

RunOutcome run_subgraphs(SizedModel& sized, const Route& route, const Settings& settings, RunDetail detail) {
  Forward forward(sized, route, settings.weights);
  RunOutcome outcome = run_source(forward, settings, detail);
  outcome.run.runs_subgraphs = true;
  return outcome;
}

RunOutcome run_whole(SizedModel& sized, const RunOrder& program, const Settings& settings, RunDetail detail) {
  const Range all = program.all();
  Forward forward(sized, {program, {}, {&all, 1}}, WeightHome::kDevice,
                  settings.kv_cache ? sized.cache_blocks() : std::vector<CacheBlock>());
  return run_source(forward, settings, detail);
}

}  // namespace fxfit
