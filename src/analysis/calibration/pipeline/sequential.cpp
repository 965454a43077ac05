#include "analysis/calibration/pipeline/sequential.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "analysis/modules/linears.h"
#include "analysis/modules/targets.h"

namespace fxfit {
namespace {

// Two are played because the second starts with what the first left behind, as every later one does.
constexpr int kRunsOfEachKind = 2;

// The first two batches and the last are run one by one, and one run stands for all those in between.
std::vector<int64_t> batch_groups(int64_t batches) {
  constexpr int64_t kSingle = 3;
  if (batches > kSingle) return {1, 1, batches - kSingle, 1};
  std::vector<int64_t> groups(static_cast<size_t>(batches), 1);
  return groups;
}

bool holds_attention(const Graph& graph, const Stage& stage) {
  return std::ranges::any_of(stage.modules, [&](ModuleId module) { return is_attention_module(graph, module); });
}

// Whether it has nodes of an attention module that the tracer looked into, as earlier releases do.
bool opens_attention(const Graph& graph, const RunOrder& order, const Stage& stage) {
  return !holds_attention(graph, stage) && std::ranges::any_of(stage.positions.of(order.nodes), [&](NodeId id) {
    const CallId call = graph.main.nodes[id].call;
    return call && is_attention_module(graph, graph.calls[call].module);
  });
}

// `AutoWrapper.visit_If` wraps the `if output_attentions` that follows a layer.
bool wraps_branch(const Graph& graph, const Stage& stage) {
  return graph.branches_after_layers && std::ranges::any_of(stage.modules, [&](ModuleId module) {
           return is_numbered_child(graph.path_of(module)) && !is_expert_module(graph, module);
         });
}

// The mask is built just before the first attention. That is in the first stage, unless an MLP runs beside the
// attention or the attention is opened. Null for the first stage.
const Stage* find_late_mask_stage(const Graph& graph, const RunOrder& order, std::span<const Stage> stages) {
  for (size_t index = 0; index < stages.size(); ++index) {
    if (holds_attention(graph, stages[index])) return index > 1 ? &stages[index - 1] : nullptr;
    if (opens_attention(graph, order, stages[index])) return index > 0 ? &stages[index] : nullptr;
  }
  return nullptr;
}

Bytes input_bytes(const Script& script) {
  Bytes bytes;
  for (const LiveRange& range : script.ranges) {
    if (range.is_input) bytes += script.bytes_of(range);
  }
  return bytes;
}

}  // namespace

SequentialPass::SequentialPass(ModelSession& session, SizedModel& sized, const Route& route,
                               std::span<const Stage> stages, std::span<Modifier* const> modifiers, bool propagates)
    : session_(session),
      log_(session.log()),
      sized_(sized),
      route_(route),
      stages_(stages),
      modifiers_(modifiers),
      all_hooks_(session.lasting_hooks),
      propagates_(propagates),
      mask_stage_(find_late_mask_stage(sized.graph, route.order, stages)) {
  std::ranges::copy_if(modifiers, std::back_inserter(all_hooks_),
                       [](Modifier* own) { return !own->has_lasting_hooks(); });
}

void SequentialPass::run(Buffer left_by_tracing) {
  const Buffer sample_input = session_.on_host(route_.crossing.front(), Purpose::kCache);
  const std::vector<size_t> kinds = kinds_of_stages();
  absl::flat_hash_map<size_t, StageKind> stage_kinds;
  for (uint32_t index = 0; index < stages_.size(); ++index) stage_kinds[kinds[index]].last_of_kind = index;
  const bool has_experts = !sized_.model.split_blocks().empty();
  const bool plays_all = log_.wants_every_step() || (log_.follows_gaps(has_experts) && !session_.is_brief());
  if (session_.is_brief()) log_.make_brief();
  const auto is_skipped = [&](uint32_t index) {
    const StageKind& kind = stage_kinds[kinds[index]];
    return !plays_all && kind.runs >= kRunsOfEachKind && index != kind.last_of_kind;
  };
  for (uint32_t index = 0, played = 0; index < stages_.size(); ++index) {
    StageKind& kind = stage_kinds[kinds[index]];
    if (is_skipped(index)) {
      skip_stage(index, kind);
      continue;
    }
    if (index > 0 && stages_[played].shape != stages_[index - 1].shape) {
      put_in_locals(stage_kinds[kinds[index - 1]].left_in_locals);
    }
    run_stage(played = index, kind);
    if (!plays_all) kind.left_in_locals = blocks_in_locals();
    left_by_tracing.reset();
  }
}

// A stage also holds what the one before it left, so that is part of its kind. So is what crosses its end, which the
// host holds. That rises or falls evenly along a repeat, so the first and the last stage there stand for those between.
std::vector<size_t> SequentialPass::kinds_of_stages() const {
  std::vector<size_t> kinds(stages_.size());
  std::ranges::transform(stages_, kinds.begin(), [&](const Stage& stage) {
    size_t own = kind_of(sized_, stage);
    for (ModuleId module : stage.modules) {
      own = absl::HashOf(own, session_.loader().bytes_of(module).at_least());
      for (const Modifier* modifier : all_hooks_) own = absl::HashOf(own, modifier->hooks(module));
    }
    return own;
  });
  Bytes crossing;
  for (size_t index = kinds.size(); index-- > 0;) {
    const bool goes_on = session_.is_brief() && index + 1 < kinds.size() && stages_[index + 1].is_shifted;
    if (!goes_on) crossing = route_.crossing[stages_[index].positions.end];
    kinds[index] = absl::HashOf(index > 0 ? kinds[index - 1] : 0, kinds[index], crossing.at_least());
  }
  return kinds;
}

void SequentialPass::run_stage(uint32_t index, StageKind& kind) {
  const Stage& stage = stages_[index];
  WeightLoader& loader = session_.loader();
  const bool has_next = stage.positions.end < route_.order.nodes.size();
  kind.device_before = statistics(Place::kDevice);
  kind.host_before = statistics(Place::kHost);
  kind.leaked_before = leaked_bytes_;
  leaks_next_batch_ = !has_next || &stage == mask_stage_ || opens_attention(sized_.graph, route_.order, stage) ||
                      wraps_branch(sized_.graph, stage);

  hold_in_cache(route_.crossing[stage.positions.begin] * session_.batch_count());
  log_.begin(index, Phase::kRunning);
  loader.stage(stage.modules);
  loader.load(stage.modules, routine_of(sized_, route_.order, stage, Extent::kFull).script.weights);
  if (index + 1 < stages_.size()) loader.stage(stages_[index + 1].modules);
  session_.stage = &stage;
  const size_t leaks_before = leaked_.size();
  run_batches(stage, all_hooks_, Phase::kRunning, has_next && !propagates_, locals_[kCalibrationOutputs]);
  log_.note_statistics();

  log_.begin(index, Phase::kSolving);
  for (Modifier* modifier : modifiers_) modifier->end_subgraph(session_, stage.modules);
  // On the CUDA build, the garbage collector has found this stage's cycle by now.
  if (!has_next && session_.settings().backend == Backend::kCuda) leaked_.resize(leaks_before);
  if (propagates_) {
    log_.begin(index, Phase::kPropagating);
    run_batches(stage, session_.lasting_hooks, Phase::kPropagating, has_next, locals_[kPropagationOutputs]);
  }
  session_.stage = nullptr;
  loader.unload();
  log_.begin(std::nullopt, Phase::kRunning);

  ++kind.runs;
  kind.stage = index;
  kind.leaked = excess(leaked_bytes_, kind.leaked_before);
  kind.left_on_device = excess(statistics(Place::kDevice), kind.device_before);
  kind.left_on_host = excess(statistics(Place::kHost), kind.host_before);
}

void SequentialPass::skip_stage(uint32_t index, const StageKind& kind) {
  SubgraphNeed need = log_.need_of(kind.stage);
  const Bytes more_on_device = excess(statistics(Place::kDevice), kind.device_before);
  const Bytes more_on_host = excess(statistics(Place::kHost), kind.host_before);
  need.device.statistics += more_on_device;
  need.device.activations += excess(leaked_bytes_, kind.leaked_before);
  need.statistics += more_on_device + more_on_host;
  need.offloaded += more_on_host;
  const std::vector<ModuleId>& theirs = stages_[kind.stage].modules;
  const auto path_of = [&](ModuleId module) { return sized_.graph.modules[module].path; };
  if (const auto named = std::ranges::find(theirs, need.device.linear, path_of); named != theirs.end()) {
    need.device.linear = path_of(stages_[index].modules[static_cast<size_t>(named - theirs.begin())]);
  }
  log_.skip(index, need);
  if (kind.left_on_device != Bytes()) {
    left_by_skipped_.push_back(session_.on_device(kind.left_on_device, Purpose::kStatistics));
  }
  if (kind.left_on_host != Bytes()) left_by_skipped_.push_back(session_.on_host(kind.left_on_host));
  if (kind.leaked != Bytes()) leaked_.push_back(session_.on_device(kind.leaked, Purpose::kActivations));
  leaked_bytes_ += kind.leaked;
}

// A subgraph that calls a wrapped function runs `torch.fx.wrap` in its first `Subgraph.forward`. The frames then form a
// cycle, which keeps that batch's inputs until the garbage collector happens to run.
void SequentialPass::leak_inputs(const Stage& stage, const Script& script, const Frame& frame) {
  const Bytes inputs = input_bytes(script);
  leaked_.insert(leaked_.end(), frame.begin(), frame.end());
  leaked_bytes_ += inputs;
  if (&stage != mask_stage_) return;
  // `create_causal_mask` also takes the embeddings, which an export does not show. So all that waits is counted.
  const Bytes others = excess(route_.crossing[stage.positions.begin], inputs);
  leaked_.push_back(session_.on_device(others, Purpose::kActivations));
  leaked_bytes_ += others;
}

void SequentialPass::run_batches(const Stage& stage, std::span<Modifier* const> hooks, Phase phase, bool updates_cache,
                                 std::vector<Buffer>& outputs) {
  // Every expert's hooks must run once. After that, steady ones can be left out with their experts.
  const bool is_steady = session_.is_brief() && sized_.model.matches_copies_alike() &&
                         std::ranges::all_of(hooks, &Modifier::has_steady_hooks);
  const Routine& later = routine_of(sized_, route_.order, stage, is_steady ? Extent::kBrief : Extent::kFull);
  const Routine& first = hooks.empty() ? later : routine_of(sized_, route_.order, stage, Extent::kFull);
  std::optional<HookedRun> run;
  NodePlayer& player = session_.player();
  const int64_t batches = session_.batch_count();
  const Bytes before = route_.crossing[stage.positions.begin];
  const Bytes after = route_.crossing[stage.positions.end];
  const bool prefetches = session_.prefetches();
  const uint32_t stream = prefetches ? 1 : 0;  // `iter_prefetch` has one of its own.
  Frame prefetched;
  Frame enumerated;
  bool is_odd = false;
  int64_t done = 0;
  for (const int64_t count : batch_groups(batches)) {
    const Routine& routine = done == 0 ? first : later;
    const Script& script = routine.script;
    if (done == 0 || (done == 1 && &later != &first)) run.emplace(sized_, route_.order, routine, hooks);
    session_.mark(phase);
    Frame frame = prefetched.empty() ? player.fetch(script, stream) : std::exchange(prefetched, {});
    done += count;
    if (prefetches && done < batches) prefetched = player.fetch(later.script, stream);
    // The tuple that `enumerate` reuses keeps every other batch's inputs through the next batch.
    locals_[kInputs] = frame;
    if (!std::exchange(is_odd, !is_odd)) enumerated = frame;
    if (std::exchange(leaks_next_batch_, false)) leak_inputs(stage, script, frame);
    run->play(session_, player, frame, phase, count);
    log_.stop_if_over_budget();

    std::vector<Buffer> returned;
    Bytes produced;
    for (size_t range = 0; range < frame.size(); ++range) {
      if (!script.ranges[range].is_output) continue;
      returned.push_back(frame[range]);
      if (!script.ranges[range].is_input) produced += script.bytes_of(script.ranges[range]);
    }
    outputs = std::move(returned);
    if (!updates_cache) continue;
    // `IntermediatesCache.update`, and then `delete`.
    hold_in_cache(before * (batches - done + 1) + after * (done - 1) + produced);
    hold_in_cache(before * (batches - done) + after * done);
  }
}

std::vector<SequentialPass::LeftBlock> SequentialPass::blocks_in_locals() const {
  std::vector<LeftBlock> blocks;
  absl::flat_hash_map<const Block*, size_t> positions;
  for (size_t local = 0; local < kLocals; ++local) {
    for (const Buffer& buffer : locals_[local]) {
      if (!buffer) continue;
      const auto [position, is_new] = positions.try_emplace(&buffer.block(), blocks.size());
      if (is_new) blocks.push_back({buffer.block()});
      blocks[position->second].holders.set(local);
    }
  }
  return blocks;
}

// A stage must meet what the one before it leaves, though that was skipped.
void SequentialPass::put_in_locals(std::span<const LeftBlock> blocks) {
  locals_ = {};
  for (const auto& [block, holders] : blocks) {
    const Buffer buffer = log_.events().allocate(block);
    for (size_t local = 0; local < kLocals; ++local) {
      if (holders[local]) locals_[local].push_back(buffer);
    }
  }
}

void SequentialPass::hold_in_cache(Bytes bytes) {
  cache_.reset();
  cache_ = session_.on_host(bytes, Purpose::kCache);
}

}  // namespace fxfit
