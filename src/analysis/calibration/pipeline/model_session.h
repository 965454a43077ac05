#pragma once

#include <absl/container/flat_hash_set.h>

#include <optional>
#include <string>
#include <vector>

#include "analysis/calibration/pipeline/hooked_run.h"
#include "analysis/calibration/pipeline/weight_loader.h"
#include "analysis/calibration/session/session.h"

namespace fxfit {

// The session of one run, which the pipelines drive.
class ModelSession final : public Session {
 public:
  ModelSession(SizedModel& sized, const Route& route, const Settings& settings, RunLog& log, const Release& release);

  [[nodiscard]] const Graph& graph() const override { return sized_.graph; }
  [[nodiscard]] const BoundSizes& sizes() const override { return sized_.sizes; }
  [[nodiscard]] const Settings& settings() const override { return settings_; }
  [[nodiscard]] const Release& release() const override { return release_; }
  [[nodiscard]] int64_t batch_count() const override { return batch_count_; }
  [[nodiscard]] bool is_brief() const override;
  [[nodiscard]] std::span<const ModuleId> modules() const override { return sized_.model.tree().in_order(); }
  std::span<const ModuleId> match(std::string_view pattern) override { return sized_.model.match(pattern); }
  [[nodiscard]] const ModuleWeight* weight_of(ModuleId module) const override { return sized_.weight_of(module); }
  [[nodiscard]] size_t tensor_count(ModuleId module) const override {
    return sized_.model.tree().weights(module).size();
  }
  [[nodiscard]] ModuleId parent_of(ModuleId module) const override { return sized_.model.tree().parent(module); }
  [[nodiscard]] ModuleId output_head() const override { return head_; }
  [[nodiscard]] bool is_sequential_target(ModuleId module) const override { return is_target_[module]; }
  const Scheme*& scheme_of(ModuleId module) override { return schemes_[module]; }
  void add_parameter(ModuleId module, Bytes bytes) override { loader_.add_parameter(module, bytes); }
  void share_parameter(ModuleId module, Bytes bytes) override { loader_.share_parameter(module, bytes); }
  void replace_weight(ModuleId module, Buffer buffer) override;
  void untie_embeddings() override { loader_.untie(); }
  [[nodiscard]] Bytes device_in_use() const override { return log_.now(Place::kDevice).all.total(); }
  Events& events() override { return log_.events(); }
  void note_holes(int64_t count) override { log_.note_holes(count); }
  Buffer call(const Workspace& workspace, const Block& result) override { return player_.call(workspace, result); }
  Buffer onload_weight(ModuleId module) override;
  std::vector<Buffer> run_module(ModuleId module) override;
  void cannot_model(std::string_view what) override;
  void refuse(RecipeFinding reason) override;

  RunLog& log() { return log_; }
  WeightLoader& loader() { return loader_; }
  NodePlayer& player() { return player_; }

  std::string modifier_name;     // Of the one that is running.
  const Stage* stage = nullptr;  // The one that is loaded.
  std::vector<Modifier*> lasting_hooks;
  Findings unmodelled;

 private:
  SizedModel& sized_;
  const RunOrder& order_;
  const Settings& settings_;
  const Release& release_;
  RunLog& log_;
  WeightLoader loader_;
  NodePlayer player_;
  int64_t batch_count_;
  ModuleId head_;
  ModuleSet is_target_;
  IdVector<ModuleId, const Scheme*> schemes_;
  absl::flat_hash_set<std::string> unmodelled_names_;
  absl::flat_hash_set<size_t> refusal_kinds_;
};

// The batches that each rank runs. Empty if the batch size is unknown.
std::optional<int64_t> batches_per_rank(const Graph& graph, const BoundSizes& sizes, const Settings& settings);

}  // namespace fxfit
