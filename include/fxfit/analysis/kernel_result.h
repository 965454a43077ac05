#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fxfit/core/dtype.h"

namespace fxfit {

enum class KernelDecision : uint8_t { kGrouped, kFallback, kNotGrouped };
enum class FallbackReason : uint8_t { kOverBudget, kUnbounded, kUnsupportedPlan, kRecorded };

constexpr std::array<std::string_view, 3> spellings(KernelDecision) { return {"grouped", "fallback", "not_grouped"}; }
constexpr std::array<std::string_view, 4> spellings(FallbackReason) {
  return {"over_budget", "unbounded", "unsupported_plan", "recorded"};
}

struct DominantArgument {
  std::string name;
  int64_t group_id = 0;
  int64_t bytes = 0;
  DType dtype;  // Reports spell it as torch_npu does: "torch.float16".
  std::vector<int64_t> size;
  std::vector<int64_t> stride;
};

// What benchmarking all of a kernel's groups allocates at once.
struct Footprint {
  int64_t total_bytes = 0;
  int64_t synthetic_bytes = 0;
  int64_t mutated_clone_bytes = 0;
  std::vector<std::pair<int64_t, int64_t>> group_bytes;  // Group id and bytes, for each reachable group.
  int64_t largest_group_id = 0;
  std::optional<DominantArgument> dominant_arg;
};

struct KernelResult {
  std::string name;
  std::string path;
  std::optional<int64_t> line;
  KernelDecision decision = KernelDecision::kNotGrouped;
  std::optional<FallbackReason> reason;
  std::string message;
  bool auto_blockify = false;
  std::optional<int64_t> budget_bytes;
  std::optional<Footprint> footprint;
};

}  // namespace fxfit
