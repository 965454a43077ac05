#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/compiled/sized_program.h"

namespace fxfit {

// For each program, the index of the other one of its training step, if that is among them.
std::vector<std::optional<size_t>> pair_programs(std::span<const SizedProgram> programs);

}  // namespace fxfit
