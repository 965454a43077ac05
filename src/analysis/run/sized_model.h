#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/events/events.h"
#include "analysis/memory/memory_model.h"
#include "analysis/run/model.h"
#include "fxfit/analysis/run_result.h"

namespace fxfit {

// A model's memory at one set of sizes, on one kind of kernels. The model and the sizes must outlive it.
struct SizedModel {
  SizedModel(const Model& of, const BoundSizes& at, const KernelChoice& kernels, CallId disabled = {});

  // Tags past the storages are weights.
  [[nodiscard]] TensorTag tag_of(WeightId weight) const {
    return TensorTag(memory.storages().all.size() + weight.index);
  }
  [[nodiscard]] Bytes bytes_of(WeightId weight) const { return sizes.storage_bytes(graph.weights[weight].type); }
  [[nodiscard]] std::vector<LiveTensor> describe(const std::vector<Block>& blocks) const;

  const Model& model;
  const Graph& graph;
  const BoundSizes& sizes;
  MemoryModel memory;
  WeightTotals weights;
};

// The first size of the first input, at least 1.
std::optional<int64_t> batch_size(const Graph& graph, const BoundSizes& sizes);

// The sizes of a Linear's weight, each empty where it is unknown.
struct LinearShape {
  std::optional<int64_t> outputs;
  std::optional<int64_t> inputs;
};
LinearShape linear_shape(const Model& model, const BoundSizes& sizes, ModuleId module);

// The call that gives a calibrated language model's logits, or none.
CallId find_output_head(const Model& model, const BoundSizes& sizes);

}  // namespace fxfit
