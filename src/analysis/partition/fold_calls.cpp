#include "analysis/partition/fold_calls.h"

#include <algorithm>

namespace fxfit {
namespace {

// For each call, the call that its nodes are folded into, or none if they stay apart.
IdVector<CallId, CallId> find_fold_roots(const Graph& graph, const ModuleSet& targets) {
  IdVector<CallId, bool> contains_target(graph.calls.size());
  for (size_t index = graph.calls.size(); index-- > 0;) {
    const ModuleCall& call = graph.calls[CallId(index)];
    if (call.parent && (targets[call.module] || contains_target[CallId(index)])) contains_target[call.parent] = true;
  }
  IdVector<CallId, CallId> roots(graph.calls.size());
  for (CallId id : graph.calls.ids()) {
    const ModuleCall& call = graph.calls[id];
    if (call.parent && roots[call.parent]) {
      roots[id] = roots[call.parent];
    } else if (targets[call.module] || !contains_target[id]) {
      roots[id] = id;
    }
  }
  return roots;
}

// Groups nodes into the units that llm-compressor's tracer sees as one call each.
class Folder {
 public:
  Folder(const Graph& graph, const ModuleSet& targets)
      : graph_(graph), targets_(targets), roots_(find_fold_roots(graph, targets)), last_node_(graph.calls.size()) {}

  // Targets claim their nodes first. Otherwise a module that ONNX shows on both sides of one would swallow it.
  std::vector<Unit> fold() {
    const auto count = static_cast<uint32_t>(graph_.main.nodes.size());
    units_.reserve(std::min<size_t>(count, 2 * graph_.calls.size()));
    CallId open;
    for (uint32_t node = 0; node < count; ++node) {
      const CallId root = root_of(node);
      if (!root || !targets_[graph_.calls[root].module]) continue;
      if (root != open) {
        fold_between_targets(node);
        units_.push_back({{node, node}, graph_.calls[root].module});
        open = root;
      }
      units_.back().nodes.end = node + 1;
    }
    fold_between_targets(count);
    return std::move(units_);
  }

 private:
  [[nodiscard]] CallId root_of(uint32_t node) const {
    const CallId call = graph_.main.nodes[NodeId(node)].call;
    return call ? roots_[call] : CallId();
  }

  void fold_between_targets(uint32_t end) {
    const uint32_t begin = units_.empty() ? 0 : units_.back().nodes.end;
    for (uint32_t node = begin; node < end; ++node) {
      if (const CallId root = root_of(node)) last_node_[root] = node;
    }
    for (uint32_t node = begin; node < end;) {
      Range unit(node, node + 1);
      for (; node < unit.end; ++node) {
        if (const CallId root = root_of(node)) unit.end = std::max(unit.end, last_node_[root] + 1);
      }
      units_.push_back({unit});
    }
  }

  const Graph& graph_;
  const ModuleSet& targets_;
  IdVector<CallId, CallId> roots_;
  IdVector<CallId, uint32_t> last_node_;
  std::vector<Unit> units_;
};

}  // namespace

std::vector<Unit> fold_calls(const Graph& graph, const ModuleSet& targets) { return Folder(graph, targets).fold(); }

}  // namespace fxfit
