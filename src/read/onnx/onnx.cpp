#include "read/onnx/onnx.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <deque>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"
#include "read/onnx/attributes.h"
#include "read/onnx/functions.h"
#include "read/onnx/modules.h"
#include "read/onnx/proto/wire.h"
#include "read/onnx/shapes/control_flow.h"
#include "read/onnx/shapes/inference.h"

namespace fxfit::onnx_reader {
namespace {

template <class Action>
void at_place(std::string_view kind, std::string_view name, Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    throw error.at(fmt::format("{} '{}'", kind, excerpt(name)));
  }
}

// A graph that is being read, and the names that it defines.
struct Scope {
  Scope* outer = nullptr;
  size_t depth = 0;
  Body body = {};
  TextMap<ValueId> values = {};
  TextMap<const onnx::ValueInfoProto*> declared = {};
  TextMap<size_t> node_names = {{"output", 0}};  // With the last suffix that made each unique.
  std::vector<ValueId> captured = {};
  absl::flat_hash_set<ValueId> is_captured = {};
};

struct ValueState {
  size_t depth;  // Of its scope.
  Facts facts;
  const onnx::ValueInfoProto* declared;
};

// Builds the graph node by node, inferring the shapes that the file leaves out.
class Reader {
 public:
  Reader(const onnx::ModelProto& model, Graph& graph)
      : graph_(graph), builder_(graph), sizes_(builder_), inference_(model, sizes_) {}

  void read(const onnx::GraphProto& proto) {
    const std::vector<CallId> calls = read_module_calls(proto, builder_);
    Scope scope;
    graph_.user_inputs = open(proto, scope, {});
    for (int at = 0; at < proto.node_size(); ++at) read_node(proto.node(at), scope, calls[static_cast<size_t>(at)]);
    close(proto, scope, {});
    graph_.main = std::move(scope.body);
    for (ValueId value : graph_.values.ids()) at_place("value", graph_.name_of(value), [&] { set_type(value); });
    graph_.missing_sizes_advice = inference_.advice();
  }

 private:
  ValueState& state(ValueId value) { return states_[value.index]; }

  // Defines every name first, as some files list a node before those that it reads. Returns the inputs.
  std::vector<ValueId> open(const onnx::GraphProto& proto, Scope& scope, CallId call) {
    for (const auto* values : {&proto.value_info(), &proto.output(), &proto.input()}) {
      for (const onnx::ValueInfoProto& value : *values) {
        const onnx::ValueInfoProto*& known = scope.declared[value.name()];
        if (known == nullptr || value.type().tensor_type().has_shape()) known = &value;
      }
    }
    for (const auto& tensor : proto.initializer()) add_weight(tensor.name(), tensor, scope);
    for (const auto& tensor : proto.sparse_initializer()) add_weight(tensor.values().name(), tensor, scope);
    std::vector<ValueId> inputs;
    for (const onnx::ValueInfoProto& input : proto.input()) {
      const auto known = scope.values.find(input.name());
      if (known != scope.values.end() && graph_.values[known->second].weight) continue;
      at_place("input", input.name(), [&] { inputs.push_back(add_input(input, scope, call)); });
    }
    for (const onnx::NodeProto& node : proto.node()) {
      for (const std::string& name : node.output()) {
        if (!name.empty()) at_place("node", label_of(node), [&] { define_result(name, scope); });
      }
    }
    return inputs;
  }

  // Returns the outputs.
  std::vector<ValueId> close(const onnx::GraphProto& proto, Scope& scope, CallId call) {
    Body& body = scope.body;
    const size_t first = body.arguments.size();
    std::vector<ValueId> outputs;
    for (const onnx::ValueInfoProto& output : proto.output()) {
      at_place("output", output.name(), [&] { outputs.push_back(find(output.name(), scope)); });
      add_operand(outputs.back(), scope);
    }
    body.nodes.add({.name = builder_.intern("output"),
                    .kind = NodeKind::kOutput,
                    .call = call,
                    .arguments = {first, body.arguments.size()}});
    link_body(graph_, body, scope.captured);
    return outputs;
  }

  ValueId define(const std::string& name, Scope& scope) {
    ValueId& value = scope.values[name];
    if (value) fail("the name '{}' is defined twice", excerpt(name));
    const auto declared = scope.declared.find(name);
    states_.push_back({scope.depth, {}, declared != scope.declared.end() ? declared->second : nullptr});
    return value = graph_.values.add({graph_.strings.add(name)});
  }

  void define_result(const std::string& name, Scope& scope) {
    ValueState& result = state(define(name, scope));
    if (result.declared != nullptr) result.facts = facts_of(*result.declared, sizes_, NewSymbols::kNone);
  }

  template <class Tensor>
  void add_weight(const std::string& name, const Tensor& tensor, Scope& scope) {
    at_place("initializer", name, [&] {
      const ValueId value = define(name, scope);
      state(value).facts = facts_of(tensor, sizes_);
      graph_.values[value].weight = graph_.weights.add({graph_.values[value].name, {}});
    });
  }

  ValueId add_input(const onnx::ValueInfoProto& input, Scope& scope, CallId call) {
    const ValueId value = define(input.name(), scope);
    state(value).facts = facts_of(input, sizes_, scope.depth == 0 ? NewSymbols::kAll : NewSymbols::kNone);
    Body& body = scope.body;
    body.results.push_back(value);
    body.nodes.add({.name = unique_name(input.name().empty() ? "input" : input.name(), scope),
                    .kind = NodeKind::kPlaceholder,
                    .call = call,
                    .results = {body.results.size() - 1, body.results.size()}});
    return value;
  }

  static ValueId find(const std::string& name, const Scope& innermost) {
    for (const Scope* scope = &innermost; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->values.find(name); found != scope->values.end()) return found->second;
    }
    fail("it reads '{}', which is no input, initializer or node output", excerpt(name));
  }

  void add_operand(ValueId value, Scope& scope) {
    Argument& argument = scope.body.arguments.emplace_back(value ? Argument::of_value(value) : Argument());
    argument.passing = Passing::kPositional;
    if (!value || scope.depth == 0 || (state(value).depth == scope.depth && !graph_.values[value].weight)) return;
    if (scope.is_captured.insert(value).second) scope.captured.push_back(value);
  }

  static const std::string& label_of(const onnx::NodeProto& node) {
    if (!node.name().empty()) return node.name();
    return node.output().empty() || node.output(0).empty() ? node.op_type() : node.output(0);
  }

  StringId unique_name(const std::string& wanted, Scope& scope) {
    std::string name = wanted;
    while (!scope.node_names.try_emplace(name, 0).second)
      name = fmt::format("{}_{}", wanted, ++scope.node_names[wanted]);
    return graph_.strings.add(name);
  }

  void read_node(const onnx::NodeProto& proto, Scope& scope, CallId call) {
    at_place("node", label_of(proto), [&] {
      if (proto.op_type().empty()) fail("it has no operator");
      const std::string_view domain = is_default_domain(proto.domain()) ? "onnx" : std::string_view(proto.domain());
      Body& body = scope.body;
      const size_t first_argument = body.arguments.size();
      const size_t first_result = body.results.size();
      std::vector<const Facts*> inputs;
      for (const std::string& name : proto.input()) {
        const ValueId input = name.empty() ? ValueId() : find(name, scope);
        add_operand(input, scope);
        inputs.push_back(input ? &state(input).facts : nullptr);
      }
      std::vector<ValueId> outputs;
      for (const std::string& name : proto.output()) {
        if (outputs.emplace_back(name.empty() ? ValueId() : find(name, scope))) body.results.push_back(outputs.back());
      }
      const NodeView view = inference_.view_of(proto, inputs);
      infer(view, read_attributes(view, scope, call), outputs);
      body.nodes.add({.name = unique_name(label_of(proto), scope),
                      .op = builder_.operator_named(fmt::format("{}.{}", domain, proto.op_type()), true),
                      .call = call,
                      .arguments = {first_argument, body.arguments.size()},
                      .results = {first_result, body.results.size()}});
    });
  }

  std::vector<BodyFacts> read_attributes(const NodeView& node, Scope& scope, CallId call) {
    std::vector<AttributeBody> bodies;
    std::vector<BodyFacts> facts;
    std::vector<ValueId> captured;
    const auto add_body = [&](const onnx::GraphProto& proto) {
      Scope inner{.outer = &scope, .depth = scope.depth + 1};
      facts.push_back(read_body(proto, node, inner, call));
      bodies.push_back({&proto, graph_.nested.add(std::move(inner.body))});
      captured.insert(captured.end(), inner.captured.begin(), inner.captured.end());
    };
    for (const onnx::AttributeProto& attribute : node.proto.attribute()) {
      if (attribute.has_g()) add_body(attribute.g());
      for (const onnx::GraphProto& proto : attribute.graphs()) add_body(proto);
    }
    append_attributes(node.proto, bodies, builder_, scope.body.arguments);
    std::ranges::sort(captured);
    captured.erase(std::unique(captured.begin(), captured.end()), captured.end());
    for (ValueId value : captured) add_operand(value, scope);
    return facts;
  }

  BodyFacts read_body(const onnx::GraphProto& proto, const NodeView& holder, Scope& scope, CallId call) {
    const size_t first_value = states_.size();
    const std::vector<ValueId> inputs = open(proto, scope, call);
    std::vector<Facts> first_inputs = first_body_inputs(holder);
    first_inputs.resize(inputs.size());
    for (size_t at = 0; at < inputs.size(); ++at) {
      state(inputs[at]).facts.fill_from(first_inputs[at]);
      settle(inputs[at]);
    }
    for (const onnx::NodeProto& node : proto.node()) read_node(node, scope, call);
    const std::vector<ValueId> outputs = close(proto, scope, call);
    if (!keeps_carried_shapes(holder, {facts_of_all(inputs), facts_of_all(outputs)})) forget_inferred(first_value);
    return {facts_of_all(inputs), facts_of_all(outputs)};
  }

  std::vector<Facts> facts_of_all(std::span<const ValueId> values) {
    std::vector<Facts> facts;
    for (ValueId value : values) facts.push_back(value ? state(value).facts : Facts());
    return facts;
  }

  // Leaves each value from this one on with what the file declares.
  void forget_inferred(size_t first) {
    for (ValueId value(first); value.index < states_.size(); ++value.index) {
      if (graph_.values[value].weight) continue;
      state(value).facts = {};
      settle(value);
    }
  }

  void infer(const NodeView& node, std::span<const BodyFacts> bodies, std::span<const ValueId> outputs) {
    std::vector<Facts> results = facts_of_all(outputs);
    const std::vector<Facts> passed_out = control_flow_outputs(node, bodies);
    for (size_t at = 0; at < std::min(results.size(), passed_out.size()); ++at) results[at].fill_from(passed_out[at]);
    inference_.infer(node, results);
    for (size_t at = 0; at < outputs.size(); ++at) {
      if (!outputs[at]) continue;
      state(outputs[at]).facts = std::move(results[at]);
      settle(outputs[at]);
    }
  }

  // A name that no input has becomes a symbol only if inference could not relate it to the inputs.
  void settle(ValueId value) {
    auto& [depth, facts, declared] = state(value);
    if (!facts.is_complete() && declared != nullptr) facts.fill_from(facts_of(*declared, sizes_, NewSymbols::kNamed));
    if (!facts.dims) return;
    for (ExprId size : *facts.dims) sizes_.note_size(size);
  }

  void set_type(ValueId id) {
    const Facts& facts = state(id).facts;
    if (!facts.dims) return;
    Dims dims = *facts.dims;
    for (ExprId& size : dims) size = size ? size : builder_.unknown_size();
    Value& value = graph_.values[id];
    value.kind = ValueKind::kTensor;
    value.type = builder_.tensor_type(dtype_of(facts.element_type), dims);
    if (value.weight) graph_.weights[value.weight].type = value.type;
  }

  Graph& graph_;
  GraphBuilder builder_;
  Sizes sizes_;
  Inference inference_;
  std::deque<ValueState> states_;  // By value. A node keeps pointers into it while its bodies are read.
};

}  // namespace
}  // namespace fxfit::onnx_reader

namespace fxfit {

Graph read_onnx(std::string_view bytes) {
  constexpr int64_t kFirstIrWithOpsets = 3;
  onnx::ModelProto model;
  onnx_reader::parse_without_weights(bytes, model);
  if (!model.has_graph()) fail("byte {}: the ONNX file ends with no graph; it may be cut short", bytes.size());
  if (model.opset_import().empty() && model.ir_version() >= kFirstIrWithOpsets) {
    fail("byte {}: the ONNX file ends with no opset_import; it may be cut short", bytes.size());
  }
  onnx_reader::inline_functions(model);
  Graph graph;
  graph.format = GraphFormat::kOnnx;
  graph.locals = Locals::kNoPython;
  onnx_reader::Reader(model, graph).read(model.graph());
  return graph;
}

}  // namespace fxfit
