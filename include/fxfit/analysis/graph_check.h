#pragma once

#include <optional>

#include "fxfit/analysis/graph_result.h"
#include "fxfit/analysis/run_order.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/analysis/symbol_binding.h"

namespace fxfit {

// Every analysis of one graph, in phases that a caller can time. They run in the order in which they are declared.
class GraphCheck {
 public:
  // Names the signature and binds the sizes.
  GraphCheck(Graph graph, const Settings& settings);
  GraphCheck(const GraphCheck&) = delete;
  GraphCheck& operator=(const GraphCheck&) = delete;
  ~GraphCheck() = default;

  void count_schemas();
  void partition();
  void measure_memory(bool with_timeline);
  GraphResult finish() &&;

 private:
  void record_sizes();
  void warn_of_traced_sizes();

  Graph graph_;
  const Settings& settings_;
  GraphResult result_;
  SymbolValues symbols_;
  std::optional<BoundSizes> sizes_;
  RunOrder order_;
};

}  // namespace fxfit
