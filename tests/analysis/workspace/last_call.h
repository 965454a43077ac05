#pragma once

#include <string>

#include "analysis/workspace/workspace.h"
#include "support/graph_text.h"

namespace fxfit::test {

// What a call needs beyond its results.
struct CallNeeds {
  Bytes bytes;
  Bytes on_host;
  bool is_modelled = false;
  bool calls_blas = false;
};

constexpr KernelChoice on(Backend backend, int compute_capability = 0) {
  return {.backend = backend, .backend_is_given = true, .compute_capability = compute_capability};
}

inline Bytes floats(int64_t count) { return Bytes(count) * 4; }

// Of the last node of a graph that was traced on meta. Symbolic sizes stay unknown.
inline CallNeeds last_call(const std::string& text, const KernelChoice& kernels) {
  const Graph graph = graph_from_text(text);
  SymbolValues symbols;
  symbols.values.resize(graph.expressions.symbols.size());
  symbols.is_traced.resize(graph.expressions.symbols.size());
  const BoundSizes sizes(graph, symbols);
  const auto traits = operator_traits(graph);
  const Node& node = graph.main.nodes.back();
  const Workspace workspace = WorkspaceRules(traits, kernels).of({graph, sizes, graph.main, node, traits[node.op]});
  Bytes results;
  for (ValueId result : graph.main.results_of(node)) results += sizes.storage_bytes(graph.values[result].type);
  return {workspace.peak_beyond(results), workspace.on_host, workspace.is_modelled, workspace.calls_blas};
}

}  // namespace fxfit::test
