#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/analysis/failure.h"
#include "fxfit/core/bytes.h"
#include "fxfit/model/stored_report.h"

namespace fxfit {

// How much one memory figure may grow: by a part of itself or by a size. Growth equal to the limit passes.
struct GrowthLimit {
  std::optional<double> percent;
  int64_t bytes = 0;  // Where there is no percentage.

  // A figure that became unknown exceeds any limit, and one that was unknown exceeds none.
  [[nodiscard]] bool is_exceeded(Bytes before, Bytes after) const;
  [[nodiscard]] std::string text() const;
};

// "5%", or a size. Throws Error.
GrowthLimit parse_growth_limit(std::string_view text);

enum class SubjectKind : uint8_t { kModel, kSubgraph, kOperator, kKernel };
constexpr std::array<std::string_view, 4> spellings(SubjectKind) { return {"model", "subgraph", "operator", "kernel"}; }

struct Subject {
  std::string path;  // In the newer report, unless only the older has it.
  SubjectKind kind = SubjectKind::kModel;
  std::string name;  // Empty for a model, and for a subgraph with no target.

  // "whole model", "subgraph layers.3", "kernel triton_poi_fused_0".
  [[nodiscard]] std::string text() const;
};

enum class Figure : uint8_t {
  kDevice,
  kWeights,
  kActivations,
  kWithWorkspace,
  kLargestSubgraph,
  kHostCache,
  kHost,
  kFootprint,
  kLargestFootprint
};
constexpr std::array<std::string_view, 9> spellings(Figure) {
  return {"device_bytes",
          "weight_bytes",
          "peak_activation_bytes",
          "peak_with_workspace_bytes",
          "largest_subgraph_bytes",
          "host_cache_bytes",
          "host_bytes",
          "footprint_bytes",
          "largest_footprint_bytes"};
}
// "device need".
std::string_view figure_phrase(Figure figure);

struct MemoryChange {
  Subject subject;
  Figure figure = Figure::kDevice;
  Bytes before;
  Bytes after;
  bool over_limit = false;

  // Empty if either side is unknown.
  [[nodiscard]] std::optional<int64_t> growth() const {
    return before.known() && after.known() ? std::optional(after.at_least() - before.at_least()) : std::nullopt;
  }
  // "+1.50 GiB (+12.0%)", or "now unknown".
  [[nodiscard]] std::string growth_text() const;
};

struct CountChange {
  Subject subject;
  std::string_view what;  // "subgraphs", "calls" or "schemas".
  int64_t before = 0;
  int64_t after = 0;
};

struct StateChange {
  Subject subject;
  std::string_view what;  // "presence", "shapes", "fits", "host_fits" or "decision".
  std::string before;
  std::string after;
  bool is_worse = false;  // It no longer fits, or now falls back.
};

struct ReportDiff {
  std::optional<GrowthLimit> limit;
  std::string verdict_before;
  std::string verdict_after;
  std::vector<MemoryChange> memory;  // Those over the limit first, then by the size of the change.
  std::vector<CountChange> counts;   // By the size of the change.
  std::vector<StateChange> states;   // The worse first.
  std::vector<Failure> failures;     // Each subject starts with kGrowthSubject.
  std::vector<std::string> warnings;
};

inline constexpr std::string_view kGrowthSubject = "growth of ";

ReportDiff diff_reports(const StoredReport& old, const StoredReport& now, const std::optional<GrowthLimit>& limit);

}  // namespace fxfit
