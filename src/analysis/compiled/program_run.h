#pragma once

#include <functional>
#include <vector>

#include "analysis/compiled/sized_program.h"
#include "analysis/events/events.h"

namespace fxfit {

// One call of a program, as a source of events. It holds what the caller does: the inputs, and then the outputs.
class ProgramRun {
 public:
  using OnLaunch = std::function<void(const ProgramKernel&)>;

  // Allocates the inputs, but for those that `forward` saved, which it takes over. The tag of an allocation's block is
  // its index plus `first_tag`.
  ProgramRun(const SizedProgram& program, Events& events, size_t first_tag = 0, ProgramRun* forward = nullptr);

  void run(const OnLaunch& on_launch);

  // On the device.
  [[nodiscard]] Bytes input_bytes() const { return input_bytes_; }
  [[nodiscard]] const std::vector<ProgramUnknown>& unknowns() const { return unknowns_; }

 private:
  void take_saved(ProgramRun& forward);
  Buffer allocate(AllocationId id);

  const SizedProgram& program_;
  Events& events_;
  size_t first_tag_;
  IdVector<AllocationId, Buffer> held_;  // By the program.
  IdVector<AllocationId, Buffer> kept_;  // By its caller.
  Bytes input_bytes_;
  std::vector<ProgramUnknown> unknowns_;
};

}  // namespace fxfit
