#include "analysis/modules/linears.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <map>

#include "analysis/modules/experts.h"
#include "analysis/modules/fused_blocks.h"
#include "analysis/modules/targets.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

template <class Test>
bool any_class(const Graph& graph, ModuleId module, Test&& test) {
  const std::span<const StringId> classes = graph.classes_of(module);
  return std::any_of(classes.begin(), classes.end(), [&](StringId name) { return test(graph.strings[name]); });
}

// Which of a product's tensor arguments is the input; none if the operator is no product.
std::optional<size_t> input_position(std::string_view op) {
  for (std::string_view name : {"aten.linear.", "aten.mm.", "aten.bmm.", "aten.matmul.", "onnx.MatMul", "onnx.Gemm"}) {
    if (op.starts_with(name)) return 0;
  }
  return op.starts_with("aten.addmm.") || op.starts_with("aten.baddbmm.") ? std::optional<size_t>(1) : std::nullopt;
}

class LinearFinder {
 public:
  LinearFinder(const Graph& graph, const BoundSizes& sizes)
      : graph_(graph),
        sizes_(sizes),
        is_linear_(match_modules(graph, "Linear")),
        stacks_(graph),
        has_product_(graph.calls.size()),
        made_in_(graph.values.size()) {
    // Without base classes, a subclass shows only in its name.
    for (ModuleId id : graph.modules.ids()) {
      if (graph.records_base_classes || is_linear_[id]) continue;
      is_linear_[id] = any_class(graph, id, [](std::string_view name) { return name.ends_with("Linear"); });
    }
    for (const Operator& op : graph.operators) input_positions_.add(input_position(graph.strings[op.name]));
  }

  std::vector<Linear> find() {
    for (NodeId id : graph_.main.nodes.ids()) visit(graph_.main, graph_.main.nodes[id], id);
    const size_t with_products = linears_.size();
    for (const auto& [call, outline] : outlines_) {
      if (!has_product_[call] && outline.reads_weight) add_from_outline(call, outline);
    }
    if (linears_.size() > with_products) std::ranges::stable_sort(linears_, {}, &Linear::node);
    return std::move(linears_);
  }

 private:
  // What goes into and comes out of a Linear's call, for one that became no product that is known here.
  struct Outline {
    NodeId holder;
    ValueId input;
    ValueId output;
    bool reads_weight = false;
  };

  void visit(const Body& body, const Node& node, NodeId holder) {
    for (const Argument& argument : body.arguments_of(node)) {
      if (argument.kind != ArgumentKind::kBody) continue;
      for (const Node& inner : graph_.nested[argument.body()].nodes)
        visit(graph_.nested[argument.body()], inner, holder);
    }
    const ModuleId module = node.call ? graph_.calls[node.call].module : ModuleId();
    if (node.kind == NodeKind::kOpaqueModule) return add_opaque(node, module, holder);
    if (!node.op) return;
    const bool in_linear = module && is_linear_[module];
    if (is_grouped_product(graph_.name_of(node.op)) || multiplies_by_stack(body, node, in_linear)) {
      linears_.push_back({.module = module, .node = holder, .is_expert = true});
    } else if (input_positions_[node.op] && (in_linear || (module && is_classless_linear(body, node, module)))) {
      add_product(body, node, holder);
    }
    if (in_linear && !has_product_[node.call]) extend_outline(body, node, holder);
  }

  // A Linear may well be given a 3-D weight as its input, such as learned queries.
  [[nodiscard]] bool multiplies_by_stack(const Body& body, const Node& node, bool in_linear) const {
    if (!input_positions_[node.op] && !graph_.name_of(node.op).starts_with("aten.einsum.")) return false;
    const ValueId input = in_linear ? input_of(body, node) : ValueId();
    bool found = false;
    for_each_value(body.arguments_of(node),
                   [&](ValueId value) { found = found || (value != input && stacks_[value]); });
    return found;
  }

  [[nodiscard]] ValueId input_of(const Body& body, const Node& node) const {
    ValueId input;
    size_t position = 0;
    for_each_value(body.arguments_of(node), [&](ValueId value) {
      if (position++ == input_positions_[node.op]) input = value;
    });
    return input;
  }

  void extend_outline(const Body& body, const Node& node, NodeId holder) {
    Outline& outline = outlines_[node.call];
    for_each_value(body.arguments_of(node), [&](ValueId id) {
      const Value& value = graph_.values[id];
      outline.reads_weight = outline.reads_weight || value.weight;
      if (!outline.input && value.type && !value.weight && made_in_[id] != node.call) outline.input = id;
    });
    for (ValueId result : body.results_of(node)) {
      made_in_[result] = node.call;
      if (!graph_.values[result].type) continue;
      outline.output = result;
      outline.holder = holder;
    }
    if (!outline.holder) outline.holder = holder;
  }

  void add_from_outline(CallId call, const Outline& outline) {
    linears_.push_back(sized_linear(call, outline.holder, outline.input, outline.output));
  }

  [[nodiscard]] Linear sized_linear(CallId call, NodeId holder, ValueId input, ValueId output) const {
    Linear linear{.module = graph_.calls[call].module,
                  .node = holder,
                  .input = input,
                  .outputs = last_size(output),
                  .inputs = last_size(input)};
    measure_rows(linear, output);
    const CallId parent = graph_.calls[call].parent;
    linear.is_expert = parent && is_expert_module(graph_, graph_.calls[parent].module);
    return linear;
  }

  // The older ONNX exporter records no classes. There, a Linear is a module that multiplies by a matrix of weights.
  [[nodiscard]] bool is_classless_linear(const Body& body, const Node& node, ModuleId module) const {
    bool reads_matrix = false;
    for_each_value(body.arguments_of(node), [&](ValueId id) {
      const Value& value = graph_.values[id];
      reads_matrix = reads_matrix || (value.weight && value.type && graph_.sizes_of(value.type).size() == 2);
    });
    return reads_matrix && graph_.classes_of(module).empty();
  }

  [[nodiscard]] std::optional<int64_t> last_size(ValueId value) const {
    const TypeId type = value ? graph_.values[value].type : TypeId();
    return type && !graph_.sizes_of(type).empty() ? sizes_[graph_.sizes_of(type).back()] : std::nullopt;
  }

  // Sizes come from the tensors around the product, since its weight may be stored either way round.
  void add_product(const Body& body, const Node& node, NodeId holder) {
    const ValueId input = input_of(body, node);
    // Such a product merges an adapter into the weight, or has its operands the other way round.
    const bool starts_from_weight = input && graph_.values[input].weight && is_linear_[graph_.calls[node.call].module];
    if (starts_from_weight && !graph_.name_of(node.op).starts_with("aten.linear.")) return;
    has_product_[node.call] = true;
    const ValueId output = node.results.empty() ? ValueId() : body.results_of(node).front();
    Linear linear = sized_linear(node.call, holder, input, output);

    const CallId parent = graph_.calls[node.call].parent;
    if (parent && parent == last_parent_ && is_attention_module(graph_, graph_.calls[parent].module)) {
      Linear& before = linears_.back();
      before.follows_grouped_attention = false;
      const bool is_fused_qkv = linear.inputs && before.outputs == checked_mul(*linear.inputs, 3);
      linear.follows_grouped_attention =
          before.input != linear.input && before.outputs != linear.inputs && !is_fused_qkv;
    }
    last_parent_ = parent;
    linears_.push_back(linear);
  }

  void measure_rows(Linear& linear, ValueId output) const {
    const BoundTensor* result = output ? sizes_.tensor(output) : nullptr;
    if (result == nullptr || !linear.outputs) return;
    linear.rows = *linear.outputs == 0 ? 0 : result->elements / *linear.outputs;
    linear.element_bytes = result->dtype.bytes_for(1).exact();
  }

  void add_opaque(const Node& node, ModuleId called, NodeId holder) {
    if (linear_by_path_.empty()) {
      for (ModuleId id : graph_.modules.ids()) {
        if (is_linear_[id]) linear_by_path_.emplace(graph_.path_of(id), id);
      }
      linear_by_path_.emplace();  // So that a graph with none is not searched again.
    }
    for (WeightId id : graph_.modules[called].weights.of(graph_.module_weights)) {
      const std::string_view name = graph_.strings[graph_.weights[id].name];
      const auto owner = linear_by_path_.find(parent_path(name));
      const BoundTensor* weight = sizes_.tensor(graph_.weights[id].type);
      if (owner == linear_by_path_.end() || last_component(name) != "weight") continue;
      Linear linear{.module = owner->second, .node = holder};
      if (weight != nullptr && weight->sizes.size() == 2) {
        linear.outputs = weight->sizes[0];
        linear.inputs = weight->sizes[1];
      }
      linear.is_expert = name.find("experts.") != std::string_view::npos;
      if (owner->second == called) measure_rows(linear, graph_.main.results_of(node).front());
      linears_.push_back(linear);
    }
  }

  const Graph& graph_;
  const BoundSizes& sizes_;
  ModuleSet is_linear_;
  WeightStacks stacks_;
  IdVector<CallId, bool> has_product_;
  IdVector<ValueId, CallId> made_in_;
  std::map<CallId, Outline> outlines_;
  IdVector<OperatorId, std::optional<size_t>> input_positions_;
  absl::flat_hash_map<std::string_view, ModuleId> linear_by_path_;
  CallId last_parent_;
  std::vector<Linear> linears_;
};

bool has_embedding_of_shape(const Graph& graph, const BoundSizes& sizes, const std::vector<int64_t>& shape) {
  return std::any_of(graph.main.nodes.begin(), graph.main.nodes.end(), [&](const Node& node) {
    if (!graph.name_of(node.op).starts_with("aten.embedding.") || node.arguments.empty()) return false;
    const ValueId table = OperatorCall::value_of(graph.main.arguments_of(node).data());
    return table && sizes.tensor(table) != nullptr && sizes.tensor(table)->sizes == shape;
  });
}

}  // namespace

std::vector<Linear> find_linears(const Graph& graph, const BoundSizes& sizes) {
  return LinearFinder(graph, sizes).find();
}

// Mistaking another Linear for the head would understate memory, so it takes the usual name or the vocabulary's shape.
NodeId find_output_head(const Graph& graph, const BoundSizes& sizes, const std::vector<Linear>& linears) {
  if (linears.empty()) return {};
  const Linear& last = linears.back();
  const CallId call = graph.main.nodes[last.node].call;
  if (!call || graph.calls[call].module != last.module || last.is_expert) return {};
  if (last_component(graph.path_of(last.module)) == "lm_head") return last.node;
  const bool widens = last.outputs && last.inputs && *last.outputs > *last.inputs;
  return widens && has_embedding_of_shape(graph, sizes, {*last.outputs, *last.inputs}) ? last.node : NodeId();
}

bool cuts_open_fused_attention(const Graph& graph, const ModuleSet& targets) {
  const auto is_fused = [&](const Operator& op) {
    return graph.strings[op.name].find("scaled_dot_product") != std::string_view::npos;
  };
  if (std::ranges::none_of(graph.operators, is_fused)) return false;
  IdVector<CallId, bool> in_target(graph.calls.size());
  for (CallId id : graph.calls.ids()) {
    const auto [module, parent] = graph.calls[id];
    const bool is_hidden = parent && in_target[parent];
    if (targets[module] && parent && !is_hidden && is_attention_module(graph, graph.calls[parent].module)) return true;
    in_target[id] = is_hidden || targets[module];
  }
  return false;
}

bool is_attention_module(const Graph& graph, ModuleId module) {
  return any_class(graph, module,
                   [](std::string_view name) { return name.ends_with("Attention") || name.ends_with("Attn"); });
}

bool is_expert_module(const Graph& graph, ModuleId module) {
  const std::string_view path = graph.path_of(module);
  return is_numbered_child(path) &&
         (last_component(parent_path(path)).ends_with("experts") ||
          any_class(graph, module, [](std::string_view name) { return name == kExpertClass; }));
}

}  // namespace fxfit
