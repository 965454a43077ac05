#include "analysis/workspace/temporaries.h"

#include <absl/container/inlined_vector.h>

#include <bit>

namespace fxfit {

void Workspace::Temporary::reset() noexcept {
  if (owner_ != nullptr) owner_->steps_.push_back({Action::kFree, step_, owner_->steps_[step_].bytes});
  owner_ = nullptr;
}

Workspace::Temporary Workspace::allocate(Bytes bytes) {
  if (bytes == Bytes()) return {};
  // Room for the results and for every free, so that a destructor never allocates.
  steps_.reserve(std::bit_ceil(2 * steps_.size() + 3));
  const auto step = static_cast<uint32_t>(steps_.size());
  steps_.push_back({Action::kAllocate, step, bytes});
  return {this, step};
}

void Workspace::allocate_results() {
  if (std::exchange(has_results_, true) || steps_.empty()) return;
  steps_.push_back({.action = Action::kAllocateResults});
  places_results_ = true;
}

Bytes Workspace::peak_beyond(Bytes results) const {
  RunningBytes live;
  Bytes peak;
  bool has_results = !places_results_;
  for (const Step& step : steps_) {
    step.action == Action::kFree ? live.remove(step.bytes) : live.add(step.bytes);
    has_results = has_results || step.action == Action::kAllocateResults;
    peak = larger(peak, has_results ? live.total() : excess(live.total(), results));
  }
  return peak;
}

void Workspace::replay(Events& events, Purpose purpose, absl::FunctionRef<void()> allocate_results) const {
  const Buffer copies =
      on_host != Bytes() ? events.allocate({.bytes = on_host, .purpose = purpose, .place = Place::kHost}) : Buffer();
  if (!places_results_) allocate_results();
  absl::InlinedVector<Buffer, 8> held(steps_.size());
  for (const Step& step : steps_) {
    switch (step.action) {
      case Action::kAllocate: held[step.allocation] = events.allocate({.bytes = step.bytes, .purpose = purpose}); break;
      case Action::kFree: held[step.allocation].reset(); break;
      case Action::kAllocateResults: allocate_results(); break;
    }
  }
}

Buffer Workspace::replay(Events& events, const Block& result) const {
  Buffer buffer;
  replay(events, result.purpose, [&] { buffer = events.allocate(result); });
  return buffer;
}

}  // namespace fxfit
