#include "analysis/calibration/pruning/reap.h"

#include <fmt/format.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "analysis/calibration/fields/fields.h"
#include "analysis/calibration/tensors/tensor.h"
#include "analysis/modules/experts.h"
#include "analysis/patterns/module_pattern.h"

namespace fxfit {
namespace {

// llm-compressor's REAPPruningModifier, which drops the experts that add least. Which those are depends on the data, so
// the modifiers after it are counted with all of them.
class Reap : public Modifier {
 public:
  explicit Reap(const RecipeValue& entry) : fields_(entry), ignore_(fields_.names("ignore")) {
    const double sparsity = fields_.number("sparsity", 0);
    if (sparsity < 0 || sparsity >= 1) fail_at(fields_.require("sparsity"), "expected at least 0 and less than 1");
    fields_.skip({"report_path"});
  }

  // `get_moe_attrs`, which searches a block's name for each expression in `ignore`.
  void initialize(Session& session) override {
    fields_.report_unread(session);
    ModuleSet ignored(session.graph().modules.size());
    for (const std::string_view expression : ignore_) {
      for (const ModuleId module : session.match(fmt::format("re:.*(?:{})", expression))) ignored[module] = true;
    }
    is_expert_.assign(ignored.size(), false);
    holds_experts_.assign(ignored.size(), false);
    bool has_experts = false;
    for (const ModuleId expert : session.match(kExpertClass)) {
      const ModuleId experts = session.parent_of(expert);
      const ModuleId block = experts ? session.parent_of(experts) : ModuleId();
      if (!block || ignored[block]) continue;
      is_expert_[expert] = holds_experts_[experts] = has_experts = true;
    }
    if (!has_experts) fail_at(fields_.map(), "this graph has no experts for it to prune");
  }

  [[nodiscard]] bool needs_data() const override { return true; }
  [[nodiscard]] bool hooks(ModuleId module) const override { return is_expert_[module] || holds_experts_[module]; }

  void after_call(Session& session, const HookedCall& call) override {
    session.mark(Phase::kCollecting, call.module);
    if (holds_experts_[call.module]) return update_saliency(session);
    const std::optional<Matrix> output = first_matrix(session, call.outputs);
    if (!output) return;
    // `_expert_hook`
    const Tensor widened = Tensor(session, *output).to(kFloat);
    norms_.push_back(widened.resized(output->rows, Purpose::kStatistics));
  }

 private:
  // `REAPSaliencyTracker.update`. Its other tensors have only the chosen experts' norms.
  void update_saliency(Session& session) {
    Bytes stacked;
    for (const Tensor& norms : norms_) stacked += Bytes(norms.elements()) * kFloat;
    session.on_device(stacked);
    norms_.clear();
  }

  Fields fields_;
  std::vector<std::string_view> ignore_;
  ModuleSet is_expert_;
  ModuleSet holds_experts_;
  std::vector<Tensor> norms_;
};

}  // namespace

std::unique_ptr<Modifier> make_reap(const RecipeValue& entry) { return std::make_unique<Reap>(entry); }

}  // namespace fxfit
