#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <bitset>
#include <span>
#include <vector>

#include "analysis/calibration/pipeline/model_session.h"

namespace fxfit {

// One call of llm-compressor's `SequentialPipeline`. What it is given must outlive it.
class SequentialPass {
 public:
  SequentialPass(ModelSession& session, SizedModel& sized, const Route& route, std::span<const Stage> stages,
                 std::span<Modifier* const> modifiers, bool propagates);

  // Each subgraph, between the modifiers' start and their end.
  void run(Buffer left_by_tracing);

 private:
  // The pipeline's locals, which keep their tensors until the next batch or subgraph takes their names.
  enum Local : uint8_t { kInputs, kCalibrationOutputs, kPropagationOutputs, kLocals };
  struct LeftBlock {
    Block block;
    std::bitset<kLocals> holders = {};
  };

  // Stages that allocate alike, such as a model's layers. Only the first two and the last are played. The others are
  // given the figures of the latest one that was, which this keeps.
  struct StageKind {
    int runs = 0;
    uint32_t last_of_kind = 0;
    uint32_t stage = 0;
    Bytes left_on_device;  // What the run added to the statistics for good.
    Bytes left_on_host;
    Bytes device_before;  // The statistics when it began.
    Bytes host_before;
    Bytes leaked;  // Of its inputs, and of all before it.
    Bytes leaked_before;
    std::vector<LeftBlock> left_in_locals;
  };

  [[nodiscard]] std::vector<size_t> kinds_of_stages() const;
  void run_stage(uint32_t index, StageKind& kind);
  void skip_stage(uint32_t index, const StageKind& kind);
  void run_batches(const Stage& stage, std::span<Modifier* const> hooks, Phase phase, bool updates_cache,
                   std::vector<Buffer>& outputs);
  void leak_inputs(const Stage& stage, const Script& script, const Frame& frame);
  [[nodiscard]] std::vector<LeftBlock> blocks_in_locals() const;
  void put_in_locals(std::span<const LeftBlock> blocks);
  void hold_in_cache(Bytes bytes);
  [[nodiscard]] Bytes statistics(Place place) const { return log_.now(place)[Purpose::kStatistics]; }

  ModelSession& session_;
  RunLog& log_;
  SizedModel& sized_;
  const Route& route_;
  std::span<const Stage> stages_;
  std::span<Modifier* const> modifiers_;
  std::vector<Modifier*> all_hooks_;
  bool propagates_;
  const Stage* mask_stage_;

  std::array<std::vector<Buffer>, kLocals> locals_;
  bool leaks_next_batch_ = false;
  std::vector<Buffer> leaked_;
  Bytes leaked_bytes_;
  Buffer cache_;
  std::vector<Buffer> left_by_skipped_;
};

}  // namespace fxfit
