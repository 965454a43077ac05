#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/analysis/job_result.h"
#include "fxfit/core/bytes.h"
#include "fxfit/core/dtype.h"
#include "fxfit/core/id.h"
#include "fxfit/core/string_pool.h"
#include "fxfit/model/copies.h"

// All that the analyses found about one graph. Every rendering reads this and nothing else.
namespace fxfit {

// A size is empty where it is unknown.
struct InputShape {
  std::string name;
  std::vector<std::optional<int64_t>> sizes;
};

struct SymbolSize {
  std::string name;
  std::optional<int64_t> size;
};

struct SignatureNames {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

struct SchemaEntry {
  std::string op;
  int64_t count = 0;
  std::string label;      // Of an attention call; empty for any other.
  std::string arguments;  // What tells it from the operator's other schemas: "bfloat16[1, 2048, 4096], dim=-1".
};

struct SchemaSummary {
  int64_t calls = 0;
  std::vector<SchemaEntry> entries;  // One for each distinct key, the most frequent first.
};

// The moment at which activations and workspace are largest.
struct Peak {
  std::string node;
  std::string op;
  std::string module;
  Bytes live_bytes;
  Bytes workspace_bytes;
  std::vector<LiveTensor> largest;  // A few, the largest first.
};

// What the device holds at the worst moment.
struct DeviceSplit {
  Bytes weights;
  Bytes statistics;   // Hessians, or AWQ's cached inputs.
  Bytes activations;  // With workspace, and any KV cache.
  Bytes solver;       // What calibration allocates for the Linear at hand.
  Phase phase = Phase::kRunning;
  StringId linear = {};  // The module path of the Linear that set the peak, if one did.

  [[nodiscard]] Bytes total() const { return weights + statistics + activations + solver; }
};

struct SubgraphResult {
  // In GraphResult::name_lists.
  Range targets;
  Range nodes;
  Range inputs;
  Range outputs;
  Range consumed;

  Bytes peak_activation_bytes;
  DeviceSplit device;      // Its weights are the report's weight_bytes, and its total is device_bytes.
  Bytes statistics_bytes;  // All of its Hessians or caches, on the device or on the host.
  Bytes host_cache_bytes;
  Bytes host_bytes;
  std::optional<bool> fits;
  std::optional<bool> host_fits;
  std::shared_ptr<const Peak> peak;  // For the largest subgraph, and for each that does not fit.
};

struct WholeModelResult {
  DeviceSplit device;  // With unread weights.
  std::optional<bool> fits;
  std::shared_ptr<const Peak> peak;  // Null for a graph with no nodes.
};

struct OptimalSubgraph {
  int64_t target_count = 0;
  StringId first_target;
  StringId last_target;
  Bytes device_bytes;
};

// The fewest contiguous subgraphs that fit, beside the even cuts.
struct OptimalCuts {
  std::vector<OptimalSubgraph> subgraphs;  // Empty if no cuts fit.
  Bytes crossing_bytes;                    // Live across the cuts, summed over the cuts.
  int64_t even_subgraphs = 0;
  Bytes even_crossing_bytes;
};

struct GraphResult : JobResult {
  GraphFormat format = {};

  StringPool strings;                      // For every StringId in this result.
  std::vector<Copy<StringId>> name_lists;  // A target has a string of its own, and so no number.

  std::vector<InputShape> shapes;
  std::vector<SymbolSize> dims;
  SignatureNames signature;
  SchemaSummary schemas;

  std::vector<std::string> patterns;
  bool default_target = false;  // The patterns, if any, are fxfit's choice.
  std::vector<SubgraphResult> subgraphs;
  std::optional<OptimalCuts> optimal_cuts;

  Bytes weight_bytes;
  Bytes unread_weight_bytes;
  Bytes peak_activation_bytes;
  Bytes peak_with_workspace_bytes;
  WholeModelResult whole_model;

  [[nodiscard]] std::span<const Copy<StringId>> names(Range list) const { return list.of(name_lists); }
};

}  // namespace fxfit
