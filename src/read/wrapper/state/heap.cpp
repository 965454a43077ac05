#include "read/wrapper/state/heap.h"

#include <algorithm>

namespace fxfit::wrapper {

using Action = ProgramStep::Action;

void Heap::require(size_t work) const {
  if (std::cmp_greater(work, work_left_)) throw Stop{ProgramUnknown::Cause::kLimit};
}

void Heap::spend(size_t work) {
  require(work);
  work_left_ -= static_cast<int64_t>(work);
}

Value Heap::new_tensor(Allocation allocation, bool is_live) {
  if (allocation.line == 0) allocation.line = line_;
  storages_.push_back({.is_live = is_live});
  return Value::tensor(program_.allocations.add(std::move(allocation)));
}

Value Heap::new_list(std::vector<Value> slots, Value::Kind kind) {
  spend(slots.size());
  lists_.push_back({std::move(slots), program_.steps.size()});
  return {kind, static_cast<uint32_t>(lists_.size() - 1)};
}

Value Heap::new_part(Value result, Allocation allocation) {
  const uint32_t line = allocation.line;
  const Value part = new_tensor(std::move(allocation), true);
  late_steps_.push_back({lists_[result.index].first_step, {Action::kAllocate, line, part.index}});
  return part;
}

void Heap::count(Value value, int change) {
  const auto reaches_edge = [&](auto& references) {
    references += change;
    return references == (change > 0 ? 1 : 0);
  };
  for (uncounted_.assign(1, value); !uncounted_.empty();) {
    const Value next = uncounted_.back();
    uncounted_.pop_back();
    if (next.kind == Value::Kind::kTensor && reaches_edge(storages_[next.index].references)) {
      touched_.push_back(next.index);
    } else if (next.has_slots() && reaches_edge(lists_[next.index].references)) {
      spend(slots(next).size());
      uncounted_.insert(uncounted_.end(), slots(next).rbegin(), slots(next).rend());
    }
  }
  if (!is_undoing_) write_steps();
}

void Heap::write_steps() {
  for (const bool is_held : {false, true}) {
    for (const uint32_t index : touched_) {
      Storage& storage = storages_[index];
      if ((storage.references > 0) != is_held || storage.is_live == is_held) continue;
      storage.is_live = is_held;
      program_.steps.push_back({is_held ? Action::kAllocate : Action::kFree, line_, index});
    }
  }
  touched_.clear();
}

void Heap::set(Value list, size_t slot, Value value) {
  std::vector<Value>& all = lists_[list.index].slots;
  if (slot >= all.size()) {
    spend(slot - all.size());
    all.resize(slot + 1, {Value::Kind::kUnbound});
  }
  if (trials_ > 0) changes_.push_back({list, slot, all[slot]});
  replace(list, slot, value);
}

void Heap::replace(Value list, size_t slot, Value value) {
  const Value before = std::exchange(lists_[list.index].slots[slot], value);
  if (lists_[list.index].references <= 0) return;
  retain(value);
  release(before);
}

size_t Heap::begin_trial() {
  ++trials_;
  return changes_.size();
}

// The states in between never exist, so only the difference is written, its frees first.
void Heap::undo_trial(size_t start) {
  is_undoing_ = true;
  for (; changes_.size() > start; changes_.pop_back()) {
    const Change& change = changes_.back();
    replace(change.list, change.slot, change.before);
  }
  is_undoing_ = false;
  --trials_;
  write_steps();
}

void Heap::finish() {
  if (late_steps_.empty()) return;
  std::ranges::stable_sort(late_steps_, {}, &std::pair<size_t, ProgramStep>::first);
  std::vector<ProgramStep> steps;
  steps.reserve(program_.steps.size() + late_steps_.size());
  auto late = late_steps_.begin();
  for (size_t position = 0; position < program_.steps.size(); ++position) {
    for (; late != late_steps_.end() && late->first == position; ++late) steps.push_back(late->second);
    steps.push_back(program_.steps[position]);
  }
  program_.steps = std::move(steps);
}

}  // namespace fxfit::wrapper
