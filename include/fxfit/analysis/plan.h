#pragma once

#include <array>
#include <cstdint>
#include <string_view>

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

}  // namespace fxfit
