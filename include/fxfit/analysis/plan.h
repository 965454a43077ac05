#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/analysis/graph_result.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/model/graph.h"

namespace fxfit {

enum class Quantity : uint8_t { kBatch, kSequence, kSamples };
constexpr std::array<std::string_view, 3> spellings(Quantity) { return {"batch", "sequence", "samples"}; }

// What the user set, which a search leaves as it is. Targets count as set when there are any.
struct KeptChoices {
  bool targets_per_subgraph = false;
  bool offloading = false;
  bool reserve = false;
};

// A tenth of the device.
constexpr int64_t default_plan_reserve(int64_t memory_bytes) { return memory_bytes / 10; }

// Settings for `check`, and what they need at the worst subgraph.
struct Plan {
  Settings settings;
  std::optional<int64_t> batch;
  std::optional<int64_t> sequence;
  int64_t subgraphs = 0;
  Bytes device_bytes;
  Bytes host_bytes;
};

struct PlanResult {
  bool fits = false;
  Plan plan;                      // The best one, or if none fits the one that comes closest.
  GraphResult checked;            // What `check` finds with the plan's settings.
  std::optional<Plan> runner_up;  // One that needs at most half as much of the host.
  std::optional<Quantity> maximized;
  // Where the device is too small: the least memory that would do, its reserve included, and a preset that has it.
  std::optional<int64_t> least_device_memory;
  std::optional<Device> least_preset;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
};

// Prefers no offloading, then the coarsest targets, then the fewest subgraphs, then the largest batch.
PlanResult find_plan(const Graph& graph, const Settings& settings, KeptChoices keeps);

// The largest value at which the settings pass. Throws Error if it is static, or if no budget limits it.
PlanResult maximize(const Graph& graph, const Settings& settings, KeptChoices keeps, Quantity quantity);

}  // namespace fxfit
