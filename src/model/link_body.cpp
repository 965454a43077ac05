#include <absl/container/flat_hash_set.h>

#include "fxfit/core/error.h"
#include "fxfit/core/text.h"
#include "fxfit/model/graph_builder.h"

namespace fxfit {
namespace {

// Joins each value of one body to the node that makes it, and puts the nodes in order.
class Linker {
 public:
  Linker(Graph& graph, Body& body, std::span<const ValueId> captured)
      : graph_(graph), body_(body), captured_(captured.begin(), captured.end()) {}

  void link() {
    set_producers();
    if (reads_are_in_order()) return;
    sort_nodes();
    for (ValueId result : body_.results) graph_.values[result].producer = {};
    set_producers();
  }

 private:
  [[nodiscard]] std::string name_of(NodeId id) const { return excerpt(graph_.strings[body_.nodes[id].name]); }

  void set_producers() {
    for (NodeId id : body_.nodes.ids()) {
      for (ValueId result : body_.results_of(body_.nodes[id])) {
        if (graph_.values[result].producer) {
          fail("node '{}': the name '{}' is defined twice", name_of(id), excerpt(graph_.name_of(result)));
        }
        graph_.values[result].producer = id;
      }
    }
  }

  // None for a value from outside this body.
  [[nodiscard]] NodeId producer_of(ValueId value, NodeId reader) const {
    if (!captured_.empty() && captured_.contains(value)) return {};
    const Value& read = graph_.values[value];
    if (!read.producer && !read.weight) {
      std::vector<std::string_view> names;
      names.reserve(body_.results.size());
      for (ValueId result : body_.results) names.push_back(graph_.name_of(result));
      fail("node '{}': it reads '{}', which no node defines{}", name_of(reader), excerpt(graph_.name_of(value)),
           did_you_mean(graph_.name_of(value), names));
    }
    return read.producer;
  }

  [[nodiscard]] bool reads_are_in_order() const {
    bool in_order = true;
    for (NodeId id : body_.nodes.ids()) {
      for_each_value(body_.arguments_of(body_.nodes[id]), [&](ValueId value) {
        const NodeId producer = producer_of(value, id);
        in_order = in_order && (!producer || producer < id);
      });
    }
    return in_order;
  }

  // Depth first, so that a node moves only as far as a reader needs it to.
  void sort_nodes() {
    enum class State : uint8_t { kNew, kOpen, kPlaced };
    IdVector<NodeId, State> states(body_.nodes.size(), State::kNew);
    IdVector<NodeId, Node> sorted;
    std::vector<std::pair<NodeId, uint32_t>> stack;  // A node, and the next of its arguments to follow.
    const auto open = [&](NodeId id) {
      states[id] = State::kOpen;
      stack.emplace_back(id, body_.nodes[id].arguments.begin);
    };
    for (NodeId root : body_.nodes.ids()) {
      if (states[root] == State::kNew) open(root);
      while (!stack.empty()) {
        const NodeId id = stack.back().first;
        if (stack.back().second == body_.nodes[id].arguments.end) {
          states[id] = State::kPlaced;
          sorted.add(body_.nodes[id]);
          stack.pop_back();
          continue;
        }
        const Argument& argument = body_.arguments[stack.back().second++];
        const NodeId input = argument.kind == ArgumentKind::kValue ? producer_of(argument.value(), id) : NodeId();
        if (!input || states[input] == State::kPlaced) continue;
        if (states[input] == State::kOpen) {
          fail("node '{}': the graph has a cycle: it reads '{}', which depends on it", name_of(id), name_of(input));
        }
        open(input);
      }
    }
    body_.nodes = std::move(sorted);
  }

  Graph& graph_;
  Body& body_;
  absl::flat_hash_set<ValueId> captured_;
};

}  // namespace

void link_body(Graph& graph, Body& body, std::span<const ValueId> captured) { Linker(graph, body, captured).link(); }

}  // namespace fxfit
