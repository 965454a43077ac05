#pragma once

#include <absl/container/node_hash_map.h>

#include <memory>
#include <span>
#include <vector>

#include "analysis/calibration/quantization/observer.h"
#include "analysis/calibration/quantization/quantize.h"

namespace fxfit {

// The `weight_observer` of each module that a modifier quantizes.
class WeightObservers {
 public:
  // `initialize_observer` and `fuse_weight_observers`, for those of the modules whose weights have a scheme.
  void attach(Session& session, std::span<const ModuleId> modules);
  [[nodiscard]] bool has(ModuleId module) const { return module.index < is_attached_.size() && is_attached_[module]; }

  // Whether its observer weighs the weight's columns by the inputs, which collect() must then be given.
  [[nodiscard]] bool collects(ModuleId module) const;
  static void collect(const Tensor& input, int64_t columns);

  // `observe(modules, "weight")`.
  void observe(Session& session, std::span<const ModuleId> modules);
  // `get_qparams`, which deletes the statistics. Empty tensors if there are none.
  QuantizationParameters take_qparams(Session& session, ModuleId module);
  // `delete_statistics`. Those of fused modules go when the last one's do.
  void release(ModuleId module);
  void clear() {
    is_attached_ = {};
    observers_.clear();
  }

 private:
  // Linears that vLLM loads as one. They share a global scale, so observing one observes all.
  struct Fused {
    std::vector<ModuleId> members;
    size_t released = 0;
  };

  struct Observer {
    Extremes extremes;
    Tensor importance;
    Tensor sample_count;
    std::shared_ptr<Fused> fused;
    bool is_released = false;
  };

  void observe_one(Session& session, ModuleId module, bool searches);

  void erase(ModuleId module);

  IdVector<ModuleId, bool> is_attached_;
  absl::node_hash_map<ModuleId, Observer> observers_;  // Only those that have held something.
};

}  // namespace fxfit
