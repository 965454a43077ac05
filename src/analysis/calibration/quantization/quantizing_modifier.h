#pragma once

#include <map>

#include <span>
#include <vector>

#include "analysis/calibration/fields/fields.h"
#include "analysis/calibration/quantization/observer.h"
#include "analysis/calibration/quantization/scheme.h"
#include "analysis/calibration/quantization/weight_observers.h"
#include "analysis/patterns/module_pattern.h"

namespace fxfit {

// llm-compressor's `QuantizationMixin`: it gives modules their schemes, and observes their activations. What is done
// with the weights at a subgraph's end is left to the class that derives from it.
class QuantizingModifier : public Modifier {
 public:
  // The derived constructor reads its own fields from `fields_`.
  explicit QuantizingModifier(const RecipeValue& entry);

  void initialize(Session& session) override;
  [[nodiscard]] bool needs_data() const override;
  void start(Session& session) override;
  [[nodiscard]] bool hooks(ModuleId module) const override;
  [[nodiscard]] bool has_steady_hooks() const override { return true; }
  void before_call(Session& session, const HookedCall& call) override;
  void after_call(Session& session, const HookedCall& call) override;
  void end(Session& session) override;

 protected:
  // `update_qparams(modules, ACTIVATION_OBS)`, whose temporaries have a few bytes for each group of columns.
  void update_activation_qparams() { activations_.clear(); }

  Fields fields_;
  QuantizationConfig config_;
  std::vector<ModuleId> targeted_;  // The Linears and embeddings that it names, in the model's order.
  WeightObservers weights_;

 private:
  struct ActivationExtremes {
    Extremes inputs;
    Extremes outputs;
  };

  ModuleSet hooked_;
  std::map<ModuleId, ActivationExtremes> activations_;  // Ordered, so that they are always freed alike.
};

}  // namespace fxfit
