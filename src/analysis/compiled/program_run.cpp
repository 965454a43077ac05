#include "analysis/compiled/program_run.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "analysis/compiled/library_calls.h"

namespace fxfit {

ProgramRun::ProgramRun(const SizedProgram& program, Events& events, size_t first_tag, ProgramRun* forward)
    : program_(program),
      events_(events),
      first_tag_(first_tag),
      held_(program->allocations.size()),
      kept_(program->allocations.size()) {
  if (program->unread) unknowns_.push_back(*program->unread);
  events_.mark({.step = program->line});
  if (forward != nullptr) take_saved(*forward);
  absl::flat_hash_set<TensorTag> counted;  // Several saved tensors may be views of one.
  for (const AllocationId id : program->allocations.ids()) {
    const Giver giver = program->allocations[id].giver;
    if (giver == Giver::kNobody) continue;
    if (!held_[id]) {
      held_[id] = allocate(id);
      if (giver == Giver::kCaller) kept_[id] = held_[id];
    }
    const Block& block = held_[id].block();
    if (block.place == Place::kDevice && counted.insert(block.tensor).second) input_bytes_ += block.bytes;
  }
}

// CompiledFunction.backward lets go of the saved tensors before the call. The forward's caller keeps its inputs, and
// the outputs that are its own.
void ProgramRun::take_saved(ProgramRun& forward) {
  const std::span<const ProgramTensor> outputs = forward.program_->outputs;
  const std::span<const ProgramTensor> saved = outputs.last(program_->saved_inputs.size());
  for (const ProgramTensor& output : outputs.first(outputs.size() - saved.size())) {
    forward.kept_[output.allocation] = forward.held_[output.allocation];
  }
  for (size_t index = 0; index < saved.size(); ++index) {
    held_[program_->saved_inputs[index].allocation] = forward.held_[saved[index].allocation];
  }
  for (const ProgramTensor& tensor : saved) forward.held_[tensor.allocation].reset();
}

Buffer ProgramRun::allocate(AllocationId id) {
  constexpr size_t kUnknownsListed = 5;
  const Allocation& allocation = program_->allocations[id];
  if (kept_[id]) return kept_[id];
  if (allocation.operand && held_[allocation.operand] && returns_its_operand(allocation.op)) {
    return held_[allocation.operand];
  }
  const Bytes bytes = program_.bytes(id);
  if (!bytes.known() && !allocation.is_on_host && unknowns_.size() < kUnknownsListed) {
    unknowns_.push_back(program_.why_unknown(id));
  }
  return events_.allocate({.bytes = bytes,
                           .purpose = allocation.giver == Giver::kCaller ? Purpose::kWeights : Purpose::kActivations,
                           .place = allocation.is_on_host ? Place::kHost : Place::kDevice,
                           .tensor = TensorTag(first_tag_ + id.index)});
}

void ProgramRun::run(const OnLaunch& on_launch) {
  for (const ProgramStep& step : program_->steps) {
    events_.mark({.step = step.line});
    const AllocationId id(step.subject);
    switch (step.action) {
      case ProgramStep::Action::kAllocate: held_[id] = allocate(id); break;
      case ProgramStep::Action::kFree: held_[id].reset(); break;
      case ProgramStep::Action::kLaunch: on_launch(program_->kernels[step.subject]); break;
    }
  }
  if (program_->unread) events_.allocate({.bytes = Bytes::unknown()});
  // One symbol is the cause of many.
  const auto subject = &ProgramUnknown::subject;
  unknowns_.erase(std::ranges::unique(unknowns_, {}, subject).begin(), unknowns_.end());
}

}  // namespace fxfit
