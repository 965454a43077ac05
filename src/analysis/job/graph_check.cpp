#include "fxfit/analysis/graph_check.h"

#include <algorithm>
#include <utility>

#include "analysis/job/caveats.h"
#include "analysis/job/figures.h"
#include "analysis/schemas/schemas.h"
#include "analysis/sizes/signature.h"

namespace fxfit {
namespace {

bool computes_nothing(const Graph& graph) {
  return std::none_of(graph.main.nodes.begin(), graph.main.nodes.end(), [](const Node& node) {
    return node.kind == NodeKind::kOperator || node.kind == NodeKind::kOpaqueModule;
  });
}

SymbolValues bind_sizes(const Graph& graph, const Settings& settings, GraphResult& result) {
  result.signature = name_signature(graph);
  SymbolBinding binding = bind_symbols(graph, result.signature.inputs, settings);
  result.findings = std::move(binding.findings);
  return std::move(binding.symbols);
}

}  // namespace

GraphCheck::GraphCheck(Graph graph, const Settings& settings)
    : graph_(std::move(graph)),
      settings_(settings),
      symbols_(bind_sizes(graph_, settings, result_)),
      sizes_(graph_, symbols_) {
  if (computes_nothing(graph_)) result_.findings.emplace_back(EmptyGraph());
}

GraphCheck::~GraphCheck() = default;

void GraphCheck::count_schemas() { result_.schemas = summarize_schemas(graph_, sizes_, settings_.schema_key); }

void GraphCheck::partition() {
  model_ = std::make_unique<Model>(std::move(graph_), settings_.calibrates());
  job_ = std::make_unique<Job>(*model_, symbols_, settings_);
  describe_job(*job_, result_);
}

void GraphCheck::measure_memory() { measure_job(*job_, result_); }

GraphResult GraphCheck::finish() && {
  result_.strings = model_ ? model_->take_strings() : std::move(graph_.strings);
  return std::move(result_);
}

}  // namespace fxfit
