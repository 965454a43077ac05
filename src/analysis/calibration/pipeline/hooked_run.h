#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/calibration/pipeline/stages.h"
#include "analysis/calibration/session/session.h"

namespace fxfit {

// Runs a script with modifiers' forward hooks around the module calls in it. What it is given must outlive it.
class HookedRun {
 public:
  HookedRun(const SizedModel& sized, const RunOrder& order, const Routine& routine,
            std::span<Modifier* const> modifiers);

  // `batches` is how many this run stands for.
  void play(Session& session, NodePlayer& player, Frame& frame, Phase phase, int64_t batches) const;

 private:
  static constexpr uint32_t kNotInFrame = UINT32_MAX;
  struct Operand {
    const BoundTensor* tensor;
    uint32_t range;
  };
  struct Site {
    ModuleId module;
    absl::InlinedVector<Operand, 1> inputs;
    absl::InlinedVector<Operand, 1> outputs;
  };
  struct Firing {
    uint32_t step;
    NodePlayer::Moment moment;
    bool is_before;
    size_t site;
  };

  void fire(Session& session, const Firing& firing, const Frame& frame, int64_t batches) const;

  const Script& script_;
  std::span<Modifier* const> modifiers_;
  std::vector<Site> sites_;
  std::vector<Firing> firings_;  // In order.
};

}  // namespace fxfit
