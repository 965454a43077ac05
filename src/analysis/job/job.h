#pragma once

#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/calibration/pipeline/stages.h"
#include "analysis/calibration/session/release.h"
#include "analysis/modules/targets.h"
#include "analysis/partition/partition.h"
#include "analysis/run/forward.h"
#include "fxfit/model/recipe.h"

namespace fxfit {

// One model at one set of sizes, under one set of settings: what `check`, `plan` and every search ask.
class Job {
 public:
  // The model must be calibrated if the settings are, and outlive the job. Throws Refusal if the targets do not suit
  // it.
  Job(const Model& model, SymbolValues symbols, Settings settings, const Job* like = nullptr);

  // The same model under other settings, or at other sizes. What they leave as it is is not worked out again.
  [[nodiscard]] Job with(Settings settings) const { return {model_, sizes_->symbols, std::move(settings), this}; }
  [[nodiscard]] Job with(SymbolValues symbols, Settings settings) const {
    return {model_, std::move(symbols), std::move(settings), this};
  }
  template <class Edit>
  [[nodiscard]] Job edited(Edit&& edit) const {
    Settings settings = settings_;
    edit(settings);
    return with(std::move(settings));
  }

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const SymbolValues& symbols() const { return sizes_->symbols; }
  [[nodiscard]] const BoundSizes& sizes() const { return sizes_->bound; }
  [[nodiscard]] const Recipe& recipe() const { return recipe_; }
  [[nodiscard]] const Release& release() const;
  [[nodiscard]] const Targets& targets() const { return walk_->targets; }
  [[nodiscard]] const RunOrder& order() const { return walk_->order; }
  [[nodiscard]] EvenCuts cuts() const { return {order(), settings_.targets_per_subgraph}; }
  [[nodiscard]] bool cuts_open_attention() const { return walk_->opens_attention; }
  [[nodiscard]] bool assumes_eager_attention() const { return form() == AttentionForm::kEager; }
  // As Python runs it.
  [[nodiscard]] SizedModel& sized() const;
  // As it was traced, but for the logits of a calibration.
  [[nodiscard]] SizedModel& as_traced() const;
  // For each position of the order and its end, the activations that are live across a cut before it.
  [[nodiscard]] std::span<const Bytes> crossing() const { return course().crossing; }

  // The job itself, which is one of the two below.
  [[nodiscard]] RunOutcome run(RunDetail detail) const;
  [[nodiscard]] bool passes() const { return passes(run(RunDetail::kPassOrFail).run); }
  // Whether a run is within each budget that the settings have.
  [[nodiscard]] bool passes(const RunResult& run) const;

  // At the settings' cuts, or over just these positions of the order.
  [[nodiscard]] RunOutcome run_in_subgraphs(RunDetail detail) const;
  [[nodiscard]] RunOutcome run_in_subgraphs(std::span<const Range> subgraphs, RunDetail detail) const;
  // With every weight on the device.
  [[nodiscard]] RunOutcome run_at_once(RunDetail detail) const;

 private:
  struct Walk {
    Targets targets;
    RunOrder order;
    bool opens_attention = false;
    std::optional<HiddenExperts> hidden = {};
    std::tuple<std::vector<std::string>, PipelineKind, const Release*> causes = {};  // All that it follows from.
  };
  // What follows from a walk through one sized model, at one number of targets in a subgraph.
  struct Course {
    std::shared_ptr<const Walk> walk;
    const SizedModel* sized;
    int64_t targets_per_subgraph;
    std::vector<Bytes> crossing;
    std::vector<Stage> stages = {};
  };
  struct Sizes {
    SymbolValues symbols;
    BoundSizes bound;
    mutable std::list<SizedModel> models = {};                // Each is made when it is first needed.
    mutable std::deque<std::shared_ptr<Course>> recent = {};  // A search keeps coming back to a few.
  };

  [[nodiscard]] Course& course() const;
  [[nodiscard]] Walk walk(const Job* like) const;
  [[nodiscard]] AttentionForm form() const;
  [[nodiscard]] SizedModel& sized(AttentionForm form, bool disables_head) const;
  [[nodiscard]] RunOutcome run_along(std::span<const Range> subgraphs, std::vector<Stage>& stages,
                                     RunDetail detail) const;
  [[nodiscard]] RunOutcome judged(RunOutcome outcome) const;

  const Model& model_;
  Settings settings_;
  Recipe recipe_;  // With no modifiers if the job does not calibrate.
  std::shared_ptr<const Sizes> sizes_;
  std::shared_ptr<const Walk> walk_;
  mutable std::shared_ptr<Course> course_;  // Made when it is first needed.
};

}  // namespace fxfit
