#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "analysis/calibration/session/session.h"
#include "analysis/partition/run_order.h"
#include "analysis/storages/storages.h"

namespace fxfit {

// The Linears that a training step tunes. Their weights are computed from what is tuned, so they need gradients.
class TunedLinears {
 public:
  // What autograd keeps of the work before a product.
  struct Operands {
    Buffer weight;
    Buffer input;  // Empty if the product reads the Linear's input itself.
    std::vector<Buffer> saved_for_weight;
    std::vector<Buffer> saved_for_input;
  };

  virtual ~TunedLinears() = default;

  [[nodiscard]] virtual bool is_tuned(ModuleId linear) const = 0;
  virtual Operands prepare(ModuleId linear, int64_t input_elements, bool input_needs_gradient) = 0;
  // From the product's gradients on.
  virtual void backward(ModuleId linear, int64_t input_elements, Operands operands, Buffer weight_gradient) = 0;
};

// Layers of a graph under eager autograd, on a batch of another size than the graph's. What each operator saves is as
// PyTorch's derivatives.yaml has it.
class TrainingStep {
 public:
  // What the steps of a graph's layers share.
  struct Model {
    explicit Model(const Session& session);

    AttentionForm form;
    IdVector<OperatorId, OperatorTraits> traits;
    Storages storages;
    RunOrder order;
  };

  // Runs one Linear without autograd. It must call `product` once.
  using LinearCall =
      absl::FunctionRef<void(ModuleId linear, int64_t input_elements, absl::FunctionRef<void()> product)>;

  // The model must outlive it. Each layer takes the output of the one before.
  TrainingStep(Session& session, const Model& model, std::span<const ModuleId> layers);

  // Null if its sizes are unknown, or a layer hides some of its operators.
  [[nodiscard]] const BoundTensor* hidden_states() const { return hidden_states_; }
  // Of all that the layers read from outside, weights aside, for one of the graph's batches.
  [[nodiscard]] Bytes input_bytes() const;

  // Only with hidden states. Returns the output.
  Buffer forward(int64_t samples, TunedLinears& tuned);
  void backward(Buffer gradient, TunedLinears& tuned);
  // Under `torch.no_grad()`, with `call` in place of each Linear that has a scheme for its weight.
  Buffer evaluate(int64_t samples, LinearCall call);

 private:
  using Step = Copy<NodeId>;
  using Operand = Copy<ValueId>;
  // A node that the backward pass visits.
  struct Record {
    Step step;
    std::vector<Buffer> saved;
    std::optional<TunedLinears::Operands> operands = {};
  };

  [[nodiscard]] const Node& node_of(Step step) const { return graph_.main.nodes[step.id]; }
  [[nodiscard]] OperatorCall call_of(Step step) const;
  [[nodiscard]] std::vector<Operand> tensors_read(Step step) const;
  [[nodiscard]] std::vector<Operand> results_of(Step step) const;
  [[nodiscard]] Operand result_of(Step step) const { return {call_of(step).result(), step.number}; }
  // Null for a weight, and for what takes no memory.
  [[nodiscard]] const Storage* activation_of(Operand value) const;
  [[nodiscard]] ModuleId tuned_linear(Step step, const TunedLinears& tuned) const;
  [[nodiscard]] Operand linear_input(Step step) const;
  [[nodiscard]] int64_t elements_of(ValueId value) const;
  [[nodiscard]] bool needs_gradient(Operand value) const { return gradients_.contains(value); }
  [[nodiscard]] Bytes scaled(Bytes bytes) const;
  Buffer hold(Operand value);
  Buffer like(ValueId value);
  Buffer walk(int64_t samples, absl::FunctionRef<void(Step)> run_step);
  void run(Step step, TunedLinears& tuned);
  std::vector<Buffer> saved_by(Step step);
  Buffer routed_outputs(Step step);
  void differentiate(Record record, TunedLinears& tuned);

  Session& session_;
  const Graph& graph_;
  const Model& model_;
  std::vector<Step> steps_;
  std::vector<Operand> inputs_;
  absl::flat_hash_map<uint32_t, size_t> last_reader_;  // Its position in steps_, by serial number, as is live_.
  const BoundTensor* hidden_states_ = nullptr;

  int64_t samples_ = 1;
  CallId routed_block_;
  absl::flat_hash_map<uint32_t, Buffer> live_;
  absl::flat_hash_map<Operand, Buffer> gradients_;  // For each value that needs one. Empty until it has one.
  std::vector<Record> tape_;
};

}  // namespace fxfit
