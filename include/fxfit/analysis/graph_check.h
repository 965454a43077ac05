#pragma once

#include <memory>

#include "fxfit/analysis/graph_result.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/analysis/symbol_binding.h"

namespace fxfit {

class Job;
class Model;

// Every analysis of one graph, in phases that a caller can time. They run in the order in which they are declared.
class GraphCheck {
 public:
  // Names the signature and binds the sizes.
  GraphCheck(Graph graph, const Settings& settings);
  GraphCheck(const GraphCheck&) = delete;
  GraphCheck& operator=(const GraphCheck&) = delete;
  ~GraphCheck();

  void count_schemas();
  void partition();
  void measure_memory();
  GraphResult finish() &&;

 private:
  Graph graph_;  // Until the model takes it.
  const Settings& settings_;
  GraphResult result_;
  SymbolValues symbols_;
  BoundSizes sizes_;
  std::unique_ptr<Model> model_;
  std::unique_ptr<Job> job_;
};

}  // namespace fxfit
