#include "analysis/calibration/tuning/training_step.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "analysis/attention/attention_form.h"
#include "analysis/calibration/quantization/scheme.h"
#include "analysis/modules/linears.h"
#include "analysis/workspace/library_calls.h"

namespace fxfit {
namespace {

enum class Saves : uint8_t { kInputs, kNothing, kOtherFactor, kResult, kAll };

struct Derivative {
  Saves saves = Saves::kInputs;
  bool passes_gradient = false;  // It gives its own to an operand of its size.
  int temporaries = 0;           // Of the result's size.
};

Derivative derivative_of(std::string_view family, Backend backend) {
  const auto is_any = [&](std::initializer_list<std::string_view> names) {
    return family.starts_with("aten.") && std::ranges::find(names, family.substr(5)) != names.end();
  };
  if (is_any({"add", "add_", "clone", "contiguous", "dropout"})) return {Saves::kNothing, true};
  if (is_any({"sub", "neg", "to", "_to_copy", "type_as", "cat", "stack", "mean", "sum", "reshape", "repeat", "pad"})) {
    return {Saves::kNothing};
  }
  if (is_any({"mul", "mul_", "linear", "addmm", "mm", "bmm", "matmul"})) return {Saves::kOtherFactor};
  if (is_any({"softmax", "_softmax", "sigmoid", "tanh", "rsqrt", "exp", "relu"})) return {Saves::kResult};
  if (is_any({"scaled_dot_product_attention"})) return {Saves::kAll};
  if (is_any({"pow"})) return {.temporaries = 2};
  // `math_silu_backward`, for a device without a kernel.
  if (is_any({"silu"}) && backend == Backend::kGeneric) return {.temporaries = 5};
  return {};
}

bool is_product(std::string_view family) {
  return family == "aten.linear" || family == "aten.addmm" || family == "aten.mm" || family == "aten.matmul";
}

}  // namespace

TrainingStep::Model::Model(const Session& session)
    : form(session.settings().mask == Mask::kNone ? AttentionForm::kUnmasked : AttentionForm::kAsTraced),
      traits(operator_traits(session.graph())),
      storages(assign_storages(session.graph(), session.sizes(), traits, form)),
      order(program_order(session.graph())) {}

TrainingStep::TrainingStep(Session& session, const Model& model, std::span<const ModuleId> layers)
    : session_(session), graph_(session.graph()), model_(model) {
  // Autograd keeps tensors for every pass of a scan, and such an export has only the first passes.
  if (graph_.shortens_loops) session.cannot_model("training through a scan that the export shortened");
  ModuleSet is_layer(graph_.modules.size());
  for (const ModuleId layer : layers) is_layer[layer] = true;
  const auto is_inside = [&](Step step) {
    CallId call = node_of(step).call;
    while (call && !is_layer[module_of(graph_, {call, step.number})]) call = graph_.calls[call].parent;
    return bool(call);
  };
  absl::flat_hash_set<uint32_t> seen;
  for (uint32_t position = 0; position < model.order.nodes.size(); ++position) {
    const Step step = model.order.at(position);
    if (!is_inside(step)) continue;
    const Node& node = node_of(step);
    if (hides_activations(graph_, node) || model_.traits[node.op].control_flow != ControlFlow::kNone) return;
    for (const Operand value : tensors_read(step)) {
      const Storage* storage = activation_of(value);
      if (storage == nullptr) continue;
      last_reader_[storage->serial(value.number)] = steps_.size();
      if (seen.insert(storage->serial(value.number)).second) inputs_.push_back(value);
    }
    for (const Operand result : results_of(step)) {
      if (const Storage* storage = activation_of(result)) seen.insert(storage->serial(result.number));
    }
    steps_.push_back(step);
  }
  const BoundTensor* first = inputs_.empty() ? nullptr : session.sizes().tensor(inputs_.front().id);
  if (first != nullptr && first->sizes.size() > 1 && first->elements > 0) hidden_states_ = first;
}

Bytes TrainingStep::input_bytes() const {
  Bytes bytes;
  for (const Operand input : inputs_) bytes += model_.storages.all[model_.storages.of_value[input.id]].bytes;
  return bytes;
}

OperatorCall TrainingStep::call_of(Step step) const {
  return {graph_, session_.sizes(), graph_.main, node_of(step), model_.traits[node_of(step).op]};
}

std::vector<TrainingStep::Operand> TrainingStep::tensors_read(Step step) const {
  const ValueId dropped = dropped_mask(call_of(step), model_.form);
  std::vector<Operand> values;
  for_each_read(graph_, graph_.main, node_of(step), step.number, [&](Operand value) {
    if (model_.storages.of_value[value.id] && value.id != dropped) values.push_back(value);
  });
  return values;
}

std::vector<TrainingStep::Operand> TrainingStep::results_of(Step step) const {
  std::vector<Operand> values;
  for (const ValueId result : graph_.main.results_of(node_of(step))) values.push_back({result, step.number});
  return values;
}

const Storage* TrainingStep::activation_of(Operand value) const {
  const StorageId id = value.id ? model_.storages.of_value[value.id] : StorageId();
  return id && !model_.storages.all[id].weight ? &model_.storages.all[id] : nullptr;
}

ModuleId TrainingStep::tuned_linear(Step step, const TunedLinears& tuned) const {
  const ModuleId module = module_of(graph_, {node_of(step).call, step.number});
  return tuned.is_tuned(module) && is_product(call_of(step).traits.family) ? module : ModuleId();
}

TrainingStep::Operand TrainingStep::linear_input(Step step) const {
  for (const Operand value : tensors_read(step)) {
    if (activation_of(value) != nullptr) return value;
  }
  return {};
}

Bytes TrainingStep::scaled(Bytes bytes) const {
  const Bytes product = bytes * samples_;
  return product.known() ? Bytes(product.at_least() / hidden_states_->sizes.front()) : Bytes::unknown();
}

int64_t TrainingStep::elements_of(ValueId value) const {
  const BoundTensor* tensor = value ? session_.sizes().tensor(value) : nullptr;
  return tensor != nullptr ? scaled(Bytes(tensor->elements)).at_least() : 0;
}

// The value's storage, which is allocated at the first time. Nothing for a weight.
Buffer TrainingStep::hold(Operand value) {
  const Storage* storage = activation_of(value);
  if (storage == nullptr) return {};
  Buffer& buffer = live_[storage->serial(value.number)];
  if (!buffer) buffer = session_.on_device(scaled(storage->bytes), Purpose::kActivations);
  return buffer;
}

Buffer TrainingStep::like(ValueId value) {
  const BoundTensor* tensor = session_.sizes().tensor(value);
  return session_.on_device(tensor != nullptr ? scaled(tensor->dense_bytes()) : Bytes::unknown());
}

Buffer TrainingStep::forward(int64_t samples, TunedLinears& tuned) {
  routed_block_ = {};
  return walk(samples, [&](Step step) { run(step, tuned); });
}

// What the Linears and the attention of a module read are its arguments or locals, which stay until it returns.
Buffer TrainingStep::evaluate(int64_t samples, LinearCall call) {
  Copy<CallId> owner;
  std::vector<Buffer> locals;
  return walk(samples, [&](Step step) {
    const Node& node = node_of(step);
    const ModuleId module = module_of(graph_, {node.call, step.number});
    const Copy<CallId> parent{graph_.calls[node.call].parent, step.number};
    const std::string_view family = model_.traits[node.op].family;
    const auto product = [&] {
      for (const Operand result : results_of(step)) hold(result);
    };
    if (family == "aten.scaled_dot_product_attention") {
      for (const Operand operand : tensors_read(step)) locals.push_back(hold(operand));
      const OperatorCall attention = call_of(step);
      const int64_t mask = dropped_mask(attention, model_.form) ? 0 : elements_of(attention.input("attn_mask"));
      const Buffer added_mask = session_.on_device(hidden_states_->dtype.bytes_for(mask), Purpose::kActivations);
      return product();
    }
    if (!is_product(family) || weight_args(session_, module) == nullptr) return product();
    if (std::exchange(owner, parent) != parent) {
      locals.clear();
      // The loop over experts still has the last one's output, and its product with the routing weights.
      if (parent.id && is_expert_module(graph_, module_of(graph_, parent))) {
        locals = {like(inputs_.front().id), like(inputs_.front().id)};
      }
    }
    locals.push_back(hold(linear_input(step)));
    call(module, elements_of(linear_input(step).id), product);
  });
}

Buffer TrainingStep::walk(int64_t samples, absl::FunctionRef<void(Step)> run_step) {
  samples_ = samples;
  // The caller holds the arguments until the layer returns.
  std::vector<Buffer> arguments;
  arguments.reserve(inputs_.size());
  for (const Operand input : inputs_) arguments.push_back(hold(input));
  Buffer output;
  for (size_t position = 0; const Step step : steps_) {
    run_step(step);
    if (step == steps_.back()) output = hold(result_of(step));
    const auto release = [&](Operand value) {
      const Storage* storage = activation_of(value);
      if (storage == nullptr) return;
      const auto reader = last_reader_.find(storage->serial(value.number));
      if (reader == last_reader_.end() || reader->second <= position) live_.erase(storage->serial(value.number));
    };
    std::ranges::for_each(tensors_read(step), release);
    std::ranges::for_each(results_of(step), release);
    ++position;
  }
  return output;
}

void TrainingStep::run(Step step, TunedLinears& tuned) {
  Record record{.step = step, .saved = {}};
  const ModuleId linear = tuned_linear(step, tuned);
  const Operand input = linear ? linear_input(step) : Operand();
  if (linear) {
    record.operands = tuned.prepare(linear, elements_of(input.id), needs_gradient(input));
    session_.call(matmul_workspace(kernel_choice(session_.settings())), {});
  }
  const std::vector<Operand> results = results_of(step);
  for (const Operand result : results) hold(result);
  if (!linear && std::ranges::none_of(tensors_read(step), [&](Operand value) { return needs_gradient(value); })) return;

  bool is_differentiable = false;
  for (const Operand result : results) {
    const TypeId type = graph_.values[result.id].type;
    if (!type || !graph_.types[type].dtype.is_floating()) continue;
    gradients_.try_emplace(result);
    is_differentiable = true;
  }
  if (!is_differentiable) return;
  if (!record.operands) {
    record.saved = saved_by(step);
  } else {
    if (!record.operands->input) record.saved = {hold(input)};
    if (!needs_gradient(input) && record.operands->saved_for_input.empty()) record.operands->weight.reset();
  }
  tape_.push_back(std::move(record));
}

std::vector<Buffer> TrainingStep::saved_by(Step step) {
  const OperatorCall call = call_of(step);
  const Saves saves = derivative_of(call.traits.family, session_.settings().backend).saves;
  const std::vector<Operand> operands = tensors_read(step);
  const auto differentiable = std::ranges::count_if(operands, [&](Operand value) { return needs_gradient(value); });
  const bool is_view = !operands.empty() && saves == Saves::kInputs &&
                       model_.storages.of_value[call.result()] == model_.storages.of_value[operands.front().id];
  std::vector<Buffer> saved;
  for (const Operand operand : operands) {
    const bool is_factor = saves == Saves::kOtherFactor && differentiable > (needs_gradient(operand) ? 1 : 0);
    if (is_factor || (saves == Saves::kInputs && !is_view) || saves == Saves::kAll) saved.push_back(hold(operand));
  }
  if (saves == Saves::kResult || saves == Saves::kAll) saved.push_back(hold(result_of(step)));
  if (call.traits.family == "aten.add_") saved.push_back(routed_outputs(step));
  // Attention turns a mask of booleans into one that it can add.
  if (saves == Saves::kAll && !dropped_mask(call, model_.form)) {
    const Bytes mask = hidden_states_->dtype.bytes_for(elements_of(call.input("attn_mask")));
    saved.push_back(session_.on_device(mask, Purpose::kActivations));
  }
  return saved;
}

// Experts' outputs are multiplied by the routing weights, which saves one for each choice of each token. The graph
// shows only the sums, which read the choices, so the first sum of a block keeps them all.
Buffer TrainingStep::routed_outputs(Step step) {
  for (const Operand operand : tensors_read(step)) {
    const BoundTensor* choices = session_.sizes().tensor(operand.id);
    if (choices == nullptr || choices->dtype.is_floating() || choices->sizes.empty()) continue;
    if (std::exchange(routed_block_, node_of(step).call) == node_of(step).call) break;
    const Bytes output = model_.storages.all[model_.storages.of_value[call_of(step).result()]].bytes;
    return session_.on_device(scaled(output) * choices->sizes.back(), Purpose::kActivations);
  }
  return {};
}

void TrainingStep::backward(Buffer gradient, TunedLinears& tuned) {
  if (!tape_.empty()) gradients_[result_of(tape_.back().step)] = std::move(gradient);
  for (; !tape_.empty(); tape_.pop_back()) differentiate(std::move(tape_.back()), tuned);
  gradients_.clear();
}

void TrainingStep::differentiate(Record record, TunedLinears& tuned) {
  const Step step = record.step;
  const OperatorCall call = call_of(step);
  std::vector<Buffer> incoming;
  for (const Operand result : results_of(step)) {
    const auto found = gradients_.find(result);
    if (found != gradients_.end() && found->second) incoming.push_back(std::move(found->second));
  }
  const ModuleId linear = record.operands ? tuned_linear(step, tuned) : ModuleId();
  // Routing weights get no gradient here, since the graph of split experts does not show their product.
  if (incoming.empty() && !linear) return;

  Buffer weight_gradient;
  if (linear) {
    const ModuleWeight& weight = *session_.weight_of(linear);
    weight_gradient = session_.on_device(weight.dtype.bytes_for(weight.rows.value_or(0)) * weight.columns.value_or(0));
  }
  const Derivative derivative = derivative_of(call.traits.family, session_.settings().backend);
  std::vector<Buffer> temporaries;
  temporaries.reserve(static_cast<size_t>(derivative.temporaries));
  for (int made = 0; made < derivative.temporaries; ++made) temporaries.push_back(like(call.result()));
  std::vector<std::pair<Operand, Buffer>> outgoing;
  for (const Operand operand : tensors_read(step)) {
    if (!needs_gradient(operand)) continue;
    const bool is_view = model_.storages.of_value[operand.id] == model_.storages.of_value[call.result()];
    const bool is_broadcast = elements_of(operand.id) < elements_of(call.result());
    if ((is_view || derivative.passes_gradient) && !incoming.empty() &&
        elements_of(operand.id) == elements_of(call.result())) {
      outgoing.emplace_back(operand, incoming.front());
      continue;
    }
    if (is_broadcast && call.traits.family == "aten.mul") temporaries.push_back(like(call.result()));
    outgoing.emplace_back(operand, like(operand.id));
  }
  temporaries.clear();
  incoming.clear();
  record.saved.clear();
  for (auto& [operand, gradient] : outgoing) {
    Buffer& sum = gradients_[operand];
    sum = sum ? like(operand.id) : gradient;
    gradient.reset();
  }
  if (record.operands) {
    tuned.backward(linear, elements_of(linear_input(step).id), std::move(*record.operands), std::move(weight_gradient));
  }
}

}  // namespace fxfit
