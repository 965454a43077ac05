#include "read/export/repeats.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "fxfit/core/error.h"
#include "fxfit/core/text.h"
#include "fxfit/model/graph_builder.h"

namespace fxfit {
namespace {

// Of the nodes, arguments and names that copies add. Llama 405B needs about 1 MiB.
constexpr size_t kMostCopiedBytes = size_t{64} << 20;

std::string shifted_name(std::string_view name, const ViewMap<int64_t>& shifts) {
  const size_t mark = name.rfind('_');
  const std::optional<uint32_t> number = number_in<uint32_t>(name.substr(mark + 1));
  const std::string_view stem = number ? name.substr(0, mark) : name;
  const auto shift = shifts.find(stem);
  if (shift == shifts.end()) return std::string(name);
  return fmt::format("{}_{}", stem, static_cast<uint64_t>(shift->second) + number.value_or(0));
}

// Numbers the calls and modules as a reader does, in the order in which the nodes name them.
void renumber_calls(Graph& graph) {
  IdVector<CallId, CallId> new_calls(graph.calls.size());
  IdVector<ModuleId, ModuleId> new_modules(graph.modules.size());
  IdVector<CallId, ModuleCall> calls;
  IdVector<ModuleId, Module> modules;
  const auto place_module = [&](ModuleId id) {
    return new_modules[id] ? new_modules[id] : new_modules[id] = modules.add(graph.modules[id]);
  };
  const auto place_call = [&](auto& self, CallId id) -> CallId {
    if (!id || new_calls[id]) return id ? new_calls[id] : id;
    const CallId parent = self(self, graph.calls[id].parent);
    return new_calls[id] = calls.add({place_module(graph.calls[id].module), parent});
  };
  const auto place_body = [&](auto& self, Body& body) -> void {
    for (Node& node : body.nodes) {
      for (const Argument& argument : body.arguments_of(node)) {
        if (argument.kind == ArgumentKind::kBody) self(self, graph.nested[argument.body()]);
      }
      node.call = place_call(place_call, node.call);
    }
  };
  if (graph.path_of(ModuleId(0)).empty()) place_module(ModuleId(0));
  place_body(place_body, graph.main);
  for (ModuleId id : graph.modules.ids()) place_module(id);
  graph.calls = std::move(calls);
  graph.modules = std::move(modules);
}

// Writes a new main body from the short one.
class Expander {
 public:
  explicit Expander(Graph& graph) : graph_(graph), short_(std::exchange(graph.main, {})), body_(graph.main) {
    for (ModuleId id : graph.modules.ids()) modules_.emplace(graph.path_of(id), id);
    for (ValueId id : graph.values.ids()) {
      Value& value = graph.values[id];
      if (value.weight) weights_.emplace(graph.strings[graph.weights[value.weight].name], id);
    }
    for (ValueId id : short_.results) {
      graph.values[id].producer = {};
      if (const NodeId until = std::exchange(graph.values[id].held_until, {})) held_until_[id] = until;
    }
  }

  void expand(std::span<const RepeatedLayer> repeats) {
    IdVector<NodeId, std::pair<const RepeatedLayer*, const RepeatedLayer::Copy*>> stand_ins(short_.nodes.size());
    for (const RepeatedLayer& repeat : repeats) {
      for (const RepeatedLayer::Copy& copy : repeat.copies) stand_ins[copy.stand_in] = {&repeat, &copy};
    }
    IdVector<NodeId, NodeId> last_nodes(short_.nodes.size());
    for (NodeId id : short_.nodes.ids()) {
      const auto [repeat, copy] = stand_ins[id];
      repeat != nullptr ? add_copy(*repeat, *copy) : add_node(short_.nodes[id]);
      last_nodes[id] = latest_node();
    }
    for (const auto& [value, until] : held_until_) hold(value, last_nodes[until]);
    link_body(graph_, body_);
  }

 private:
  [[nodiscard]] NodeId latest_node() const { return NodeId(body_.nodes.size() - 1); }

  void hold(ValueId value, NodeId until) {
    NodeId& held_until = graph_.values[value].held_until;
    held_until = held_until ? std::max(held_until, until) : until;
  }

  void spend(size_t bytes) {
    copied_bytes_ += bytes;
    if (copied_bytes_ > kMostCopiedBytes) fail("the copies take more than {} MiB", kMostCopiedBytes >> 20);
  }

  void add_node(Node node) {
    const auto append = [](auto& to, auto from) {
      to.insert(to.end(), from.begin(), from.end());
      return Range(to.size() - from.size(), to.size());
    };
    node.arguments = append(body_.arguments, short_.arguments_of(node));
    node.results = append(body_.results, short_.results_of(node));
    body_.nodes.add(node);
  }

  void add_copy(const RepeatedLayer& repeat, const RepeatedLayer::Copy& copy) {
    const Node& stand_in = short_.nodes[copy.stand_in];
    std::vector<ValueId> given;
    for_each_value(short_.arguments_of(stand_in), [&](ValueId operand) { given.push_back(operand); });
    const std::span<const ValueId> results = short_.results_of(stand_in);
    if (repeat.nodes.empty() || !stand_in.call || given.size() != repeat.operands.size() ||
        results.size() != repeat.results.size()) {
      fail("node '{}' is no call like that of '{}'", excerpt(graph_.strings[stand_in.name]), excerpt(repeat.module));
    }
    values_.clear();
    calls_.clear();
    for (size_t at = 0; at < given.size(); ++at) values_[repeat.operands[at]] = given[at];
    for (size_t at = 0; at < results.size(); ++at) values_[repeat.results[at]] = results[at];
    layer_ = repeat.module;
    call_ = stand_in.call;

    const size_t first = body_.nodes.size();
    for (NodeId id : repeat.nodes) copy_node(short_.nodes[id], copy.name_shifts);
    for (NodeId id : repeat.nodes) {
      for (ValueId result : short_.results_of(short_.nodes[id])) {
        const auto until = held_until_.find(result);
        if (until == held_until_.end() || until->second < id) continue;
        const auto passed = std::upper_bound(repeat.nodes.begin(), repeat.nodes.end(), until->second);
        hold(values_[result], NodeId(first + static_cast<size_t>(passed - repeat.nodes.begin()) - 1));
      }
    }
    // A call holds its arguments, and has its results when it ends.
    given.insert(given.end(), results.begin(), results.end());
    for (ValueId value : given) hold(value, latest_node());
  }

  void copy_node(const Node& original, const ViewMap<int64_t>& shifts) {
    spend(sizeof(Node) + original.arguments.size() * sizeof(Argument) + original.results.size() * sizeof(Value));
    const auto rename = [&](StringId name) {
      spend(graph_.strings[name].size());
      return graph_.strings.add(shifted_name(graph_.strings[name], shifts));
    };
    add_node(original);
    Node& node = body_.nodes.back();
    node.name = rename(original.name);
    node.call = copy_of(original.call);
    for (Argument& argument : std::span(body_.arguments).subspan(node.arguments.begin)) {
      if (argument.kind == ArgumentKind::kBody) fail("the layer '{}' holds a nested graph", excerpt(layer_));
      if (argument.kind == ArgumentKind::kValue) argument.payload = copy_of(argument.value()).index;
    }
    for (ValueId& result : std::span(body_.results).subspan(node.results.begin)) {
      Value value = graph_.values[result];
      value.name = value.name == original.name ? node.name : rename(value.name);
      value.held_until = {};
      ValueId& copied = values_[result];
      if (!copied) copied = graph_.values.add({});
      graph_.values[result = copied] = value;
    }
  }

  // What a name within the traced layer is within the copy, among `known`. None for a name outside the layer.
  template <class IdType>
  IdType counterpart(std::string_view name, const TextMap<IdType>& known) {
    if (!name.starts_with(layer_) || !name.substr(layer_.size()).starts_with('.')) return {};
    const std::string moved = fmt::format("{}{}", graph_.path_of(call_), name.substr(layer_.size()));
    spend(moved.size());
    const auto found = known.find(moved);
    if (found == known.end()) fail("the program has no '{}'", excerpt(moved));
    return found->second;
  }

  ValueId copy_of(ValueId value) {
    if (const auto copied = values_.find(value); copied != values_.end()) return copied->second;
    const WeightId weight = graph_.values[value].weight;
    const ValueId own = weight ? counterpart(graph_.strings[graph_.weights[weight].name], weights_) : ValueId();
    return own ? own : value;
  }

  CallId copy_of(CallId call) {
    if (!call) return call;
    if (graph_.path_of(call) == layer_) return call_;
    if (const auto copied = calls_.find(call); copied != calls_.end()) return copied->second;
    spend(sizeof(ModuleCall));
    const ModuleId own = counterpart(graph_.path_of(call), modules_);
    const ModuleCall original = graph_.calls[call];
    const CallId parent = copy_of(original.parent);
    return calls_[call] = graph_.calls.add({own ? own : original.module, parent});
  }

  Graph& graph_;
  const Body short_;
  Body& body_;
  TextMap<ModuleId> modules_;
  TextMap<ValueId> weights_;
  absl::flat_hash_map<ValueId, NodeId> held_until_;  // In the short body.
  size_t copied_bytes_ = 0;

  // Of the copy that is being made.
  std::string_view layer_;  // The path of the traced layer.
  CallId call_;             // The stand-in's.
  absl::flat_hash_map<ValueId, ValueId> values_;
  absl::flat_hash_map<CallId, CallId> calls_;
};

}  // namespace

void expand_repeats(Graph& graph, std::span<const RepeatedLayer> repeats) {
  if (std::all_of(repeats.begin(), repeats.end(), [](const RepeatedLayer& repeat) { return repeat.copies.empty(); }))
    return;
  Expander(graph).expand(repeats);
  renumber_calls(graph);
}

}  // namespace fxfit
