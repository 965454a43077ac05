#include "analysis/calibration/pipeline/model_session.h"

#include <algorithm>

#include "analysis/modules/linears.h"
#include "analysis/workspace/library_calls.h"

namespace fxfit {
namespace {

// Only thousands of experts make more, and an allocator would take many seconds over them.
constexpr size_t kMostNodesToReplay = 1 << 15;

// `eager_attention_forward` returns the probabilities too, though no node reads them once they have met the values.
void return_attention_weights(const SizedModel& sized, Script& script) {
  const Graph& graph = sized.graph;
  bool follows_softmax = false;
  for (const NodeId id : script.nodes) {
    const Node& node = graph.main.nodes[id];
    const std::string& family = sized.model.traits()[node.op].family;
    follows_softmax = follows_softmax || family.ends_with("softmax");
    if (!follows_softmax || (family != "aten.matmul" && family != "aten.bmm") || node.arguments.empty()) continue;
    const ValueId weights = OperatorCall::value_of(graph.main.arguments_of(node).data());
    for (LiveRange& range : script.ranges) {
      range.is_output = range.is_output || (weights && range.storage == sized.memory.storages().of_value[weights]);
    }
    return;
  }
}

}  // namespace

std::optional<int64_t> batches_per_rank(const Graph& graph, const BoundSizes& sizes, const Settings& settings) {
  const std::optional<int64_t> batch = batch_size(graph, sizes);
  return batch ? std::optional(ceil_div(ceil_div(settings.samples, settings.ranks), *batch)) : std::nullopt;
}

ModelSession::ModelSession(SizedModel& sized, const Route& route, const Settings& settings, RunLog& log,
                           const Release& release)
    : sized_(sized),
      order_(route.order),
      settings_(settings),
      release_(release),
      log_(log),
      loader_(sized, log.events(), settings.weights, release.stages_weights, settings.ranks),
      player_(log.events(), blas_workspace(sized.memory.kernels())),
      batch_count_(batches_per_rank(sized.graph, sized.sizes, settings).value_or(1)),
      is_target_(sized.graph.modules.size()),
      schemes_(is_target_.size()) {
  if (sized.head) head_ = sized.graph.calls[sized.head].module;
  for (const TargetCall& target : order_.targets) is_target_[target.module] = true;
}

bool ModelSession::is_brief() const { return !log_.wants_every_step() && order_.nodes.size() > kMostNodesToReplay; }

void ModelSession::replace_weight(ModuleId module, Buffer buffer) {
  if (const WeightId weight = sized_.model.tree().main_weight(module)) loader_.replace(weight, std::move(buffer));
}

Buffer ModelSession::onload_weight(ModuleId module) {
  const WeightId weight = sized_.model.tree().main_weight(module);
  return weight ? loader_.onload(weight) : Buffer();
}

std::vector<Buffer> ModelSession::run_module(ModuleId module) {
  if (stage == nullptr) return {};
  const std::vector<StagedCall>& calls = routine_of(sized_, order_, *stage, Extent::kFull).calls;
  const auto found =
      std::ranges::find(calls, module, [&](const StagedCall& staged) { return module_of(graph(), staged.call); });
  if (found == calls.end()) return {};
  const Range steps = found->steps;
  const Range positions(stage->positions.begin + steps.begin, stage->positions.begin + steps.end);
  Routine part{positions, sized_.memory.script(order_, positions, View::kPython)};
  if (is_attention_module(graph(), module)) return_attention_weights(sized_, part.script);
  for (auto inner = found; inner != calls.end() && inner->steps.end <= steps.end; ++inner) {
    part.calls.push_back({inner->call, {inner->steps.begin - steps.begin, inner->steps.end - steps.begin}});
  }
  Frame frame(part.script.ranges.size());
  HookedRun(sized_, order_, part, lasting_hooks).play(*this, player_, frame, Phase::kSearching, 1);
  mark(Phase::kSearching, module);
  std::vector<Buffer> outputs;
  for (size_t index = frame.size(); index-- > 0;) {
    if (frame[index]) outputs.push_back(std::move(frame[index]));
  }
  return outputs;
}

void ModelSession::refuse(RecipeFinding reason) {
  if (refusal_kinds_.insert(reason.index()).second) unmodelled.emplace_back(std::move(reason));
}

void ModelSession::cannot_model(std::string_view what) {
  if (!unmodelled_names_.emplace(what).second) return;
  const size_t dot = what.find("Modifier.");
  const size_t field = dot == std::string_view::npos ? 0 : dot + std::string_view("Modifier.").size();
  unmodelled.emplace_back(UnmodelledField{field == 0 ? modifier_name : std::string(what.substr(0, field - 1)),
                                          std::string(what.substr(field))});
}

}  // namespace fxfit
