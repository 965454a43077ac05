#include "analysis/memory/node_player.h"

#include <absl/container/fixed_array.h>

#include <utility>

namespace fxfit {

Frame NodePlayer::fetch(const Script& script, uint32_t stream) {
  Frame frame(script.ranges.size());
  for (size_t index = 0; index < frame.size(); ++index) {
    if (script.ranges[index].is_input) frame[index] = allocate(script, script.ranges[index], stream);
  }
  return frame;
}

[[gnu::flatten]] void NodePlayer::play(const Script& script, Frame& frame, Phase phase, Observer observe) {
  // For each step, a linked list of the ranges that end there.
  constexpr uint32_t kEnd = UINT32_MAX;
  absl::FixedArray<uint32_t> first_dropped(script.nodes.size(), kEnd);
  absl::FixedArray<uint32_t> next_dropped(script.ranges.size());
  for (auto index = static_cast<uint32_t>(script.ranges.size()); index-- > 0;) {
    const LiveRange& range = script.ranges[index];
    if (!range.is_input && !range.is_output) next_dropped[index] = std::exchange(first_dropped[range.last], index);
  }

  size_t next = 0;
  const auto play_step = [&](uint32_t step) {
    const auto allocate_results = [&] {
      for (; next < script.ranges.size() && script.ranges[next].first <= step; ++next) {
        if (!script.ranges[next].is_input) frame[next] = allocate(script, script.ranges[next]);
      }
    };
    observe(step, Moment::kBefore);
    events_.mark({.phase = phase, .step = script.nodes[step].index, .copy = script.copy_at(step)});
    const NodeNeed* need = script.needs->find(script.nodes[step]);
    Buffer nested = need == nullptr || need->nested == Bytes() ? Buffer() : events_.allocate({.bytes = need->nested});
    if (need != nullptr) start_blas(need->workspace);
    if (need == nullptr || need->workspace.empty()) {
      allocate_results();
    } else {
      need->workspace.replay(events_, Purpose::kWorkspace, allocate_results);
    }
    observe(step, Moment::kInside);
    nested.reset();
    observe(step, Moment::kAfter);
    for (uint32_t index = first_dropped[step]; index != kEnd; index = next_dropped[index]) frame[index].reset();
  };
  for (const Range steps : script.played) {
    for (uint32_t step = steps.begin; step < steps.end; ++step) play_step(step);
  }
}

Buffer NodePlayer::call(const Workspace& workspace, const Block& result) {
  start_blas(workspace);
  return workspace.replay(events_, result);
}

void NodePlayer::start_blas(const Workspace& workspace) {
  if (!workspace.calls_blas || !blas_.empty()) return;
  for (Bytes bytes : blas_blocks_) blas_.push_back(events_.allocate({.bytes = bytes, .purpose = Purpose::kWorkspace}));
}

}  // namespace fxfit
