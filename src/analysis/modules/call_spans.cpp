#include "analysis/modules/call_spans.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace fxfit {
namespace {

void include(CallSpan& span, NodeId node) {
  span.first = std::min(span.first, node);  // None is the largest id.
  if (!span.last || span.last < node) span.last = node;
}

// Gathers one call's tensors from the nodes that may belong to it.
struct TensorCollector {
  const Graph& graph;
  CallId call;
  CallTensors found = {};
  absl::flat_hash_set<ValueId> seen = {};

  [[nodiscard]] bool runs_in_call(const Node& node) const {
    CallId inner = node.call;
    while (inner && call < inner) inner = graph.calls[inner].parent;
    return inner == call;
  }

  void add(ValueId id, std::vector<ValueId>& list) {
    const Value& value = graph.values[id];
    const bool may_be_tensor = value.kind == ValueKind::kTensor || value.kind == ValueKind::kUnknown;
    if (may_be_tensor && !value.weight && seen.insert(id).second) list.push_back(id);
  }

  void visit(const Body& body, const Node& node) {
    if (runs_in_call(node) && node.kind != NodeKind::kPlaceholder) {
      found.is_nested = &body != &graph.main;
      for_each_value(body.arguments_of(node), [&](ValueId value) { add(value, found.inputs); });
      for (ValueId value : body.results_of(node)) add(value, found.results);
      return;
    }
    for (const Argument& argument : body.arguments_of(node)) {
      if (argument.kind != ArgumentKind::kBody) continue;
      for (const Node& inner : graph.nested[argument.body()].nodes) visit(graph.nested[argument.body()], inner);
    }
  }
};

}  // namespace

CallSpans::CallSpans(const Graph& graph) : graph_(graph), spans_(graph.calls.size()), starts_(graph.main.nodes.size()) {
  for (NodeId id : graph.main.nodes.ids()) extend(graph.main, graph.main.nodes[id], id);
  for (size_t index = graph.calls.size(); index-- > 0;) {
    const CallSpan span = spans_[CallId(index)];
    if (!span.first) continue;
    ++starts_[span.first].end;
    if (const CallId parent = graph.calls[CallId(index)].parent) {
      include(spans_[parent], span.first);
      include(spans_[parent], span.last);
    }
  }
  uint32_t count = 0;
  for (Range& calls : starts_) {
    const uint32_t begin = std::exchange(count, count + calls.end);
    calls = {begin, begin};
  }
  by_start_.resize(count);
  for (CallId call : graph.calls.ids()) {
    if (spans_[call].first) by_start_[starts_[spans_[call].first].end++] = call;
  }
}

void CallSpans::extend(const Body& body, const Node& node, NodeId holder) {
  if (node.call && node.kind != NodeKind::kGetAttr) include(spans_[node.call], holder);
  if (graph_.nested.empty()) return;
  for (const Argument& argument : body.arguments_of(node)) {
    if (argument.kind != ArgumentKind::kBody) continue;
    const Body& nested = graph_.nested[argument.body()];
    for (const Node& inner : nested.nodes) extend(nested, inner, holder);
  }
}

CallTensors CallSpans::tensors(CallId call) const {
  TensorCollector collector{graph_, call};
  const auto [first, last] = spans_[call];
  for (size_t index = first.index; first && index <= last.index; ++index) {
    collector.visit(graph_.main, graph_.main.nodes[NodeId(index)]);
  }
  std::ranges::reverse(collector.found.results);
  return std::move(collector.found);
}

ValueId batch_input(const Graph& graph) {
  for (ValueId input : graph.user_inputs) {
    if (input && graph.values[input].type && !graph.sizes_of(graph.values[input].type).empty()) return input;
  }
  return {};
}

}  // namespace fxfit
