#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

// What there is to say of a search: for cuts, for a plan or for a largest size.
namespace fxfit {

enum class Quantity : uint8_t { kBatch, kSequence, kSamples };
constexpr std::array<std::string_view, 3> spellings(Quantity) { return {"batch", "sequence", "samples"}; }

struct TooManyTargetsToCut {
  int64_t calls = 0;
  int64_t limit = 0;
};

struct FixedQuantity {
  Quantity quantity;
  std::optional<int64_t> value;  // Empty if the job has no such quantity.
};

struct UnlimitedQuantity {
  Quantity quantity;
  bool has_host_budget = false;
};

// The user set it, so a plan does not try others.
struct KeptChoice {
  enum class Kind : uint8_t { kTargets, kTargetsPerSubgraph, kOffloading };
  Kind kind;
};

// No budget was given for the host, which needs far more than the model takes.
struct LargeHostNeed {
  int64_t bytes = 0;
};

// Cut between experts, llm-compressor adds their outputs only after the layer has read their sum.
struct ExpertsAreAddedLate {};

using SearchFinding =
    std::variant<TooManyTargetsToCut, FixedQuantity, UnlimitedQuantity, KeptChoice, LargeHostNeed, ExpertsAreAddedLate>;

}  // namespace fxfit
