#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "analysis/events/live_at_peak.h"
#include "analysis/memory/memory_model.h"
#include "analysis/modules/module_weight.h"
#include "analysis/run/model.h"
#include "fxfit/analysis/run_result.h"

namespace fxfit {

// A tensor of the KV cache, which lasts from the start of its layer to the end of the run.
struct CacheBlock {
  NodeId before;
  Bytes bytes;
};

// A model's memory at one set of sizes, on one kind of kernels. The model and the sizes must outlive it.
struct SizedModel {
  SizedModel(const Model& of, const BoundSizes& at, const KernelChoice& kernels, bool without_logits);

  // Tags past the storages are weights.
  [[nodiscard]] TensorTag tag_of(WeightId weight) const { return TensorTag(memory.storages().serials + weight.index); }
  [[nodiscard]] Bytes bytes_of(WeightId weight) const { return sizes.storage_bytes(graph.weights[weight].type); }
  // In the order of their nodes.
  [[nodiscard]] std::vector<CacheBlock> cache_blocks() const;
  // Null for a module that has none.
  [[nodiscard]] const ModuleWeight* weight_of(ModuleId module) {
    const ModuleWeight*& weight = weight_of_[module];
    return weight != nullptr ? weight : weight = find_weight(module);
  }
  [[nodiscard]] std::vector<LiveTensor> describe(const std::vector<TaggedBytes>& blocks) const;

  const Model& model;
  const Graph& graph;
  const BoundSizes& sizes;
  bool disables_head;
  CallId head;  // The call that gives a calibrated language model's logits, or none.
  MemoryModel memory;
  WeightTotals weights;

 private:
  const ModuleWeight* find_weight(ModuleId module);

  std::deque<ModuleWeight> module_weights_;  // Found as they are asked for.
  IdVector<ModuleId, const ModuleWeight*> weight_of_;
};

// The first size of the first input, at least 1.
std::optional<int64_t> batch_size(const Graph& graph, const BoundSizes& sizes);

}  // namespace fxfit
