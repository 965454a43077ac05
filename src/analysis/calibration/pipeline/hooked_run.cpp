#include "analysis/calibration/pipeline/hooked_run.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <utility>

namespace fxfit {

HookedRun::HookedRun(const SizedModel& sized, const RunOrder& order, const Routine& routine,
                     std::span<Modifier* const> modifiers)
    : script_(routine.script), modifiers_(modifiers) {
  if (modifiers.empty()) return;
  const Storages& storages = sized.memory.storages();
  absl::flat_hash_map<uint32_t, uint32_t> range_of(script_.ranges.size());
  for (uint32_t index = 0; index < script_.ranges.size(); ++index) range_of[script_.ranges[index].serial] = index;
  const auto operand = [&](ValueId value, uint32_t copy) {
    const StorageId id = storages.of_value[value];
    const auto found = id && !storages.all[id].weight ? range_of.find(storages.all[id].serial(copy)) : range_of.end();
    return Operand{sized.sizes.tensor(value), found == range_of.end() ? kNotInFrame : found->second};
  };

  using enum NodePlayer::Moment;
  std::vector<Firing> endings;
  absl::flat_hash_map<CallId, CallTensors> tensors_of;  // Copies share them.
  for (const auto& [call, steps] : routine.calls) {
    const ModuleId module = module_of(sized.graph, call);
    if (std::ranges::none_of(modifiers, [&](const Modifier* modifier) { return modifier->hooks(module); })) continue;
    const auto [known, is_new] = tensors_of.try_emplace(call.id);
    if (is_new) known->second = sized.model.calls().tensors(call.id);
    const CallTensors& tensors = known->second;
    Site site{module};
    for (ValueId input : tensors.inputs) {
      const StorageId storage = storages.of_value[input];
      const bool is_dropped_mask = storage && (*script_.bytes)[storage] == Bytes() && !site.inputs.empty();
      if (!is_dropped_mask) site.inputs.push_back(operand(input, call.number));
    }
    for (ValueId result : tensors.results) {
      const bool is_returned = order.end_of_reads({result, call.number}) > routine.positions.begin + steps.end;
      if (is_returned || site.outputs.empty()) site.outputs.push_back(operand(result, call.number));
    }
    firings_.push_back({steps.begin, tensors.is_nested ? kInside : kBefore, true, sites_.size()});
    const Firing ending{steps.end - 1, tensors.is_nested ? kInside : kAfter, false, sites_.size()};
    (tensors.is_nested ? firings_ : endings).push_back(ending);
    sites_.push_back(std::move(site));
  }
  firings_.insert(firings_.end(), endings.rbegin(), endings.rend());  // A child returns before its parent.
  std::ranges::stable_sort(firings_, {}, [](const Firing& firing) { return std::pair(firing.step, firing.moment); });
}

void HookedRun::play(Session& session, NodePlayer& player, Frame& frame, Phase phase, int64_t batches) const {
  auto next = firings_.begin();
  player.play(script_, frame, phase, [&](uint32_t step, NodePlayer::Moment moment) {
    for (; next != firings_.end() && next->step == step && next->moment == moment; ++next) {
      fire(session, *next, frame, batches);
    }
  });
}

void HookedRun::fire(Session& session, const Firing& firing, const Frame& frame, int64_t batches) const {
  const auto activations = [&](std::span<const Operand> operands) {
    absl::InlinedVector<Activation, 4> found;
    for (const auto& [tensor, range] : operands)
      found.push_back({tensor, range == kNotInFrame ? Buffer() : frame[range]});
    return found;
  };
  const Site& site = sites_[firing.site];
  const auto inputs = activations(site.inputs);
  const auto outputs = activations(firing.is_before ? std::span<const Operand>() : site.outputs);
  const HookedCall call{site.module, inputs, outputs, batches};
  // Lasting hooks come first before a call, and last after it.
  for (const bool lasting : {firing.is_before, !firing.is_before}) {
    for (Modifier* modifier : modifiers_) {
      if (modifier->has_lasting_hooks() != lasting || !modifier->hooks(site.module)) continue;
      firing.is_before ? modifier->before_call(session, call) : modifier->after_call(session, call);
    }
  }
}

}  // namespace fxfit
