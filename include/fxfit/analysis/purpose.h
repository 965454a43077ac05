#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// Where memory is, what it is for, and what a job is doing when it is needed.
namespace fxfit {

enum class Place : uint8_t { kDevice, kHost };

enum class Purpose : uint8_t {
  kWeights,
  kStatistics,  // What calibration keeps from batch to batch: Hessians, observers, cached inputs.
  kActivations,
  kWorkspace,  // What an operator allocates inside itself.
  kSolver,     // Calibration's temporaries.
  kCache,      // The activations that wait between subgraphs.
};
constexpr std::array<std::string_view, 6> spellings(Purpose) {
  return {"weights", "statistics", "activations", "workspace", "solver", "cache"};
}

enum class Phase : uint8_t { kRunning, kCollecting, kSolving, kSearching, kPreparing, kPropagating, kFinishing };
constexpr std::array<std::string_view, 7> spellings(Phase) {
  return {"running", "collecting", "solving", "searching", "preparing", "propagating", "finishing"};
}

}  // namespace fxfit
