#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "analysis/operators/operator_table.h"
#include "fxfit/analysis/bound_sizes.h"
#include "fxfit/analysis/graph_result.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/model/graph.h"
#include "fxfit/read/padded_text.h"

namespace fxfit::benchmarks {

struct Call {
  const Body* body;
  const Node* node;

  [[nodiscard]] std::span<const Argument> arguments() const { return body->arguments_of(*node); }
};

// One graph at its traced sizes, with what the timed loops take as given.
struct Workload {
  // Throws Error unless the bytes hold a graph.
  explicit Workload(std::string file_bytes);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  ~Workload() = default;

  [[nodiscard]] Graph read() const;
  [[nodiscard]] GraphResult check() const;

  Settings settings;
  std::string bytes;
  PaddedText text;
  Graph graph;
  BoundSizes sizes;
  OperatorTable operators;
  std::vector<Call> calls;  // Those that have a schema.
};

// What a walk over arguments found.
struct ValuesRead {
  uint64_t count = 0;
  uint64_t sum_of_ids = 0;

  void add(ValueId value) {
    ++count;
    sum_of_ids += value.index;
  }
};

ValuesRead walk_arguments(const Workload& workload);
std::vector<size_t> number_schemas(const Workload& workload);

}  // namespace fxfit::benchmarks
