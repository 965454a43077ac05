#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "analysis/calibration/session/session.h"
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
  // A node that the backward pass visits.
  struct Record {
    const Node* node = nullptr;
    std::vector<Buffer> saved;
    std::optional<TunedLinears::Operands> operands = {};
  };

  [[nodiscard]] OperatorCall call_of(const Node& node) const;
  [[nodiscard]] std::vector<ValueId> tensors_read(const Node& node) const;
  [[nodiscard]] ModuleId tuned_linear(const Node& node, const TunedLinears& tuned) const;
  [[nodiscard]] ValueId linear_input(const Node& node) const;
  [[nodiscard]] int64_t elements_of(ValueId value) const;
  [[nodiscard]] bool needs_gradient(ValueId value) const { return gradients_.contains(value); }
  [[nodiscard]] Bytes scaled(Bytes bytes) const;
  Buffer hold(ValueId value);
  Buffer like(ValueId value);
  Buffer walk(int64_t samples, absl::FunctionRef<void(const Node&)> run_node);
  void run(const Node& node, TunedLinears& tuned);
  std::vector<Buffer> saved_by(const Node& node);
  Buffer routed_outputs(const Node& node);
  void differentiate(Record record, TunedLinears& tuned);

  Session& session_;
  const Graph& graph_;
  const Model& model_;
  std::vector<const Node*> nodes_;
  std::vector<ValueId> inputs_;
  absl::flat_hash_map<StorageId, const Node*> last_reader_;
  const BoundTensor* hidden_states_ = nullptr;

  int64_t samples_ = 1;
  CallId routed_block_;
  absl::flat_hash_map<StorageId, Buffer> live_;
  absl::flat_hash_map<ValueId, Buffer> gradients_;  // For each value that needs one. Empty until it has one.
  std::vector<Record> tape_;
};

}  // namespace fxfit
