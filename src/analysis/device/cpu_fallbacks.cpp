#include "analysis/device/cpu_fallbacks.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>

#include "analysis/operators/operators.h"
#include "fxfit/core/checked.h"
#include "fxfit/core/embedded.h"
#include "fxfit/core/text.h"
#include "fxfit/model/copies.h"

namespace fxfit {

bool falls_back_to_cpu(std::string_view op, Backend backend) {
  if (backend != Backend::kNpu) return false;
  static const std::vector<std::string_view> table = [] {
    std::vector<std::string_view> lines = split(embedded_file("npu-fallbacks.tsv"), '\n');
    std::erase(lines, "");
    return lines;
  }();
  return std::ranges::binary_search(table, op);
}

std::vector<OperatorCalls> cpu_fallbacks(std::span<const OperatorCalls> calls, Backend backend) {
  std::map<std::string_view, int64_t> counts;
  for (const auto& [op, count] : calls) {
    if (count > 0 && falls_back_to_cpu(op, backend)) counts[op] = checked_add(counts[op], count);
  }
  std::vector<OperatorCalls> fallbacks;
  fallbacks.reserve(counts.size());
  for (const auto& [op, count] : counts) fallbacks.push_back({std::string(op), count});
  return fallbacks;
}

std::vector<OperatorCalls> cpu_fallbacks(const Graph& graph, Backend backend,
                                         std::span<const OperatorCalls> other_calls) {
  if (backend != Backend::kNpu) return {};
  IdVector<OperatorId, int64_t> counts(graph.operators.size());
  const auto count_nodes = [&](const Body& body) {
    for (const Node& node : body.nodes) {
      if (node.op) counts[node.op] += copies_in(graph, node.repeat);
    }
  };
  count_nodes(graph.main);
  std::ranges::for_each(graph.nested, count_nodes);

  std::vector<OperatorCalls> calls(other_calls.begin(), other_calls.end());
  const IdVector<OperatorId, OperatorTraits> traits = operator_traits(graph);
  for (const OperatorId op : graph.operators.ids()) {
    // Plain FX may name a function or a method, of which only the family is known.
    const std::string_view name = graph.name_of(op);
    calls.push_back({name.starts_with("aten.") ? std::string(name) : traits[op].family, counts[op]});
  }
  return cpu_fallbacks(calls, backend);
}

}  // namespace fxfit
