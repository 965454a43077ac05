#include "analysis/storages/storages.h"

#include <algorithm>

#include "analysis/attention/attention_form.h"
#include "analysis/operators/aliases.h"
#include "analysis/storages/vmap_levels.h"

namespace fxfit {
namespace {

// Each entry that is no container, as a value, or none for a constant.
std::vector<ValueId> leaves_of(std::span<const Argument> arguments) {
  std::vector<ValueId> leaves;
  for (const Argument& argument : arguments) {
    if (!argument.is_container()) leaves.push_back(OperatorCall::value_of(&argument));
  }
  return leaves;
}

std::vector<ValueId> outputs_of(const Body& body) {
  const auto output =
      std::find_if(body.nodes.begin(), body.nodes.end(), [](auto& node) { return node.kind == NodeKind::kOutput; });
  return output == body.nodes.end() ? std::vector<ValueId>() : leaves_of(body.arguments_of(*output));
}

// Walks the nodes in order, and gives each result a new storage or one that it shares.
class StorageAssigner {
 public:
  StorageAssigner(const Graph& graph, const BoundSizes& sizes, const IdVector<OperatorId, OperatorTraits>& traits,
                  AttentionForm form)
      : graph_(graph), sizes_(sizes), traits_(traits), form_(form) {}

  Storages assign() {
    storages_.of_value.resize(graph_.values.size());
    storages_.all.reserve(graph_.values.size());
    for (ValueId id : graph_.values.ids()) {
      if (!graph_.values[id].weight) continue;
      const WeightId owner = graph_.owner_of(graph_.values[id].weight);
      storages_.of_value[id] = storages_.all.add({sizes_.storage_bytes(graph_.weights[owner].type), id, {}, owner});
    }
    assign_body(graph_.main);
    number_copies();
    return std::move(storages_);
  }

 private:
  void number_copies() {
    const auto repeat_of = [&](const Storage& storage) { return graph_.values[storage.creator].repeat; };
    for (auto first = storages_.all.begin(); first != storages_.all.end();) {
      const RepeatId repeat = repeat_of(*first);
      if (first->weight) {
        first->first_serial = first->weight.index;
        first->stride = repeat ? graph_.repeats[repeat].weights.size() : 0;
        ++first;
        continue;
      }
      const auto end = std::find_if(first, storages_.all.end(), [&](auto& next) { return repeat_of(next) != repeat; });
      const auto size = static_cast<uint32_t>(end - first);
      for (; first != end; ++first) {
        first->first_serial = storages_.serials++;
        first->stride = repeat ? size : 0;
      }
      storages_.serials += size * (copies_in(graph_, repeat) - 1);
    }
  }

  [[nodiscard]] bool takes_memory(ValueId value) const {
    const ValueKind kind = graph_.values[value].kind;
    return kind == ValueKind::kTensor || kind == ValueKind::kUnknown;
  }

  [[nodiscard]] Bytes declared_bytes(ValueId value) const { return sizes_.storage_bytes(graph_.values[value].type); }

  void allocate(const Node& node, ValueId value, Bytes bytes) {
    storages_.of_value[value] = storages_.all.add({bytes, value, node.call});
  }

  void allocate_rest(const Body& body, const Node& node) {
    for (ValueId result : body.results_of(node)) {
      if (takes_memory(result) && !storages_.of_value[result]) allocate(node, result, declared_bytes(result));
    }
  }

  void find_dropped_repeats(const Body& body) {
    repeated_.resize(graph_.values.size());
    for (const Node& node : body.nodes) {
      if (node.kind != NodeKind::kOperator) continue;
      for (const RepeatedHeads& repeat : dropped_repeats({graph_, sizes_, body, node, traits_[node.op]}, form_)) {
        repeated_[repeat.copy] = repeat.source;
      }
    }
  }

  void assign_body(const Body& body) {
    if (form_ == AttentionForm::kUnmasked) find_dropped_repeats(body);
    for (const Node& node : body.nodes) {
      if (node.kind == NodeKind::kOutput || (node.kind == NodeKind::kPlaceholder && &body != &graph_.main)) continue;
      if (node.kind == NodeKind::kOperator) assign_operator({graph_, sizes_, body, node, traits_[node.op]});
      allocate_rest(body, node);
    }
  }

  void assign_operator(const OperatorCall& call) {
    for (const Argument& argument : call.body.arguments_of(call.node)) {
      if (argument.kind == ArgumentKind::kBody) assign_nested(call, graph_.nested[argument.body()]);
    }
    const std::optional<int64_t> samples = vmap_.enter(call);
    size_t index = 0;
    for (ValueId result : call.body.results_of(call.node)) {
      if (graph_.values[result].kind == ValueKind::kTuple) continue;
      const size_t position = index++;
      if (!takes_memory(result) || storages_.of_value[result]) continue;
      const bool is_dropped = !repeated_.empty() && repeated_[result];
      const Alias alias = is_dropped ? Alias{repeated_[result]} : find_alias(call, position, result);
      if (alias.source && storages_.of_value[alias.source]) {
        storages_.of_value[result] = storages_.of_value[alias.source];
        grow_if_resized(call, result);
      } else {
        allocate(call.node, result, alias.decided && samples ? new_bytes(call, result, *samples) : Bytes::unknown());
      }
    }
  }

  [[nodiscard]] Bytes new_bytes(const OperatorCall& call, ValueId result, int64_t samples) const {
    const BoundTensor* tensor = call.tensor(result);
    // One sample's strides may step over the other samples.
    if (samples != 1 && tensor != nullptr) return tensor->dense_bytes() * samples;
    if (call.traits.storage_rule == nullptr || tensor == nullptr) return declared_bytes(result);
    const StorageId input = call.input(0) ? storages_.of_value[call.input(0)] : StorageId();
    const Bytes input_bytes = input ? storages_.all[input].bytes : Bytes();
    return larger(tensor->storage_bytes, call.traits.storage_rule(call, *tensor, input_bytes));
  }

  void grow(ValueId value, Bytes at_least) {
    Bytes& bytes = storages_.all[storages_.of_value[value]].bytes;
    bytes = larger(bytes, at_least);
  }

  // A storage has one size, so one that grows has the larger from its start.
  void grow_if_resized(const OperatorCall& call, ValueId result) {
    const std::string& family = call.traits.family;
    const bool sets = family == "aten.set_";
    if (sets || family.starts_with("aten.resize_") || (call.traits.info && call.traits.info->writes_to_keyword())) {
      grow(result, declared_bytes(result));
    }
    // Whoever holds an input keeps the storage that it was set to, to the end.
    const StorageId former = sets && call.input(0) ? storages_.of_value[call.input(0)] : StorageId();
    if (former && former != storages_.of_value[result] &&
        std::ranges::count(graph_.user_inputs, storages_.all[former].creator) > 0) {
      grow(call.input(0), storages_.all[storages_.of_value[result]].bytes);
    }
  }

  void assign_nested(const OperatorCall& call, const Body& nested) {
    const ControlFlow flow = call.traits.control_flow;
    const bool runs_once =
        (flow == ControlFlow::kInline || flow == ControlFlow::kBranch) && pass_operands(call, nested);
    // What a loop passes to its body is counted at the loop's node.
    for (const Node& node : nested.nodes) {
      if (node.kind != NodeKind::kPlaceholder) continue;
      const ValueId input = nested.results_of(node).front();
      if (takes_memory(input) && !storages_.of_value[input]) allocate(node, input, Bytes());
    }
    assign_body(nested);
    const std::vector<ValueId> outputs = outputs_of(nested);
    if ((!runs_once && flow != ControlFlow::kLoop) || outputs.size() != call.node.results.size()) return;
    for (size_t index = 0; index < outputs.size(); ++index) {
      const ValueId result = call.result(index);
      const StorageId inner = outputs[index] ? storages_.of_value[outputs[index]] : StorageId();
      if (!inner || !takes_memory(result)) continue;
      if (flow == ControlFlow::kInline) {
        storages_.of_value[result] = inner;
        continue;
      }
      // Either branch may run, so the result is as large as the larger one's. A loop's body may not run at all.
      if (!storages_.of_value[result]) allocate(call.node, result, runs_once ? Bytes() : declared_bytes(result));
      grow(result, storages_.all[inner].bytes);
    }
  }

  // Operands follow the last graph among the arguments. False if they do not line up with its inputs.
  bool pass_operands(const OperatorCall& call, const Body& nested) {
    std::vector<ValueId> inputs;
    for (const Node& node : nested.nodes) {
      if (node.kind == NodeKind::kPlaceholder) inputs.push_back(nested.results_of(node).front());
    }
    if (inputs.empty()) return true;
    const std::span<const Argument> arguments = call.body.arguments_of(call.node);
    const auto last_graph = std::find_if(arguments.rbegin(), arguments.rend(),
                                         [](auto& entry) { return entry.kind == ArgumentKind::kBody; });
    std::vector<ValueId> operands = leaves_of({last_graph.base(), arguments.end()});
    if (operands.size() != inputs.size()) std::erase(operands, ValueId());
    if (operands.size() != inputs.size()) return false;
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (operands[index]) storages_.of_value[inputs[index]] = storages_.of_value[operands[index]];
    }
    return true;
  }

  const Graph& graph_;
  const BoundSizes& sizes_;
  const IdVector<OperatorId, OperatorTraits>& traits_;
  AttentionForm form_;
  IdVector<ValueId, ValueId> repeated_;  // For a copy that is not made, its source.
  Storages storages_;
  VmapLevels vmap_;
};

}  // namespace

// Weights come first among the storages.
Copy<StorageId> Storages::find(uint32_t serial) const {
  const auto last = std::prev(std::ranges::partition_point(
      all, [&](const Storage& storage) { return storage.weight || storage.first_serial <= serial; }));
  const auto index = static_cast<size_t>(last - all.begin());
  if (last->first_serial == serial) return {StorageId(index)};
  const uint32_t beyond = serial - last->first_serial - 1;
  return {StorageId(index + 1 - last->stride + beyond % last->stride), beyond / last->stride + 1};
}

Storages assign_storages(const Graph& graph, const BoundSizes& sizes,
                         const IdVector<OperatorId, OperatorTraits>& traits, AttentionForm form) {
  return StorageAssigner(graph, sizes, traits, form).assign();
}

}  // namespace fxfit
