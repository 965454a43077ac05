#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <vector>

#include "analysis/calibration/fields/fields.h"
#include "analysis/calibration/tensors/tensor.h"
#include "analysis/patterns/module_pattern.h"

namespace fxfit {

// llm-compressor's `SparsityModifierBase` at ab1ba3e: it keeps a statistic of each Linear's inputs, and prunes the
// weights one by one at a subgraph's end. The class that derives from it says how.
class SparsityModifier : public Modifier {
 public:
  // The derived constructor reads its own fields from `fields_`.
  explicit SparsityModifier(const RecipeValue& entry);

  void initialize(Session& session) override;
  [[nodiscard]] bool needs_data() const override { return true; }
  [[nodiscard]] bool hooks(ModuleId module) const override { return pruned_[module]; }
  [[nodiscard]] bool has_steady_hooks() const override { return true; }
  void after_call(Session& session, const HookedCall& call) override;
  void end_subgraph(Session& session, std::span<const ModuleId> modules) override;

 protected:
  // `calibrate_module`. The statistic is empty at a module's first call.
  virtual void accumulate(Buffer& statistic, const Tensor& input, int64_t columns) = 0;
  // `sparsify_weight`, from where it has a copy of the weight in float32.
  virtual Tensor sparsify(Tensor copy, const Matrix& weight, Buffer statistic) = 0;

  Fields fields_;
  int64_t prune_n_ = 0;  // Of every `prune_m_` weights; 0 where any may go.
  int64_t prune_m_ = 0;

 private:
  std::vector<std::string_view> targets_;
  std::vector<std::string_view> ignore_;
  ModuleSet pruned_;
  absl::flat_hash_map<ModuleId, Buffer> statistics_;
  std::vector<Buffer> weights_;    // `disable_offloading` keeps each that was read, even that of the disabled head.
  std::vector<ModuleId> waiting_;  // In the order of their first calls.
};

}  // namespace fxfit
