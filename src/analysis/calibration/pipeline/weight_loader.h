#pragma once

#include <absl/container/inlined_vector.h>

#include <span>
#include <vector>

#include "analysis/run/sized_model.h"
#include "fxfit/analysis/settings.h"

namespace fxfit {

// Moves modules' weights between where they wait and the device, as compressed-tensors' offloading does.
class WeightLoader {
 public:
  // With `renews_host_copies`, a weight leaves the host when it is loaded (`remove_module_offload`), and comes back as
  // a new copy. The host's figures are those of one of the `ranks`.
  WeightLoader(const SizedModel& sized, Events& events, WeightHome home, bool renews_host_copies, int64_t ranks);

  // `subgraph_onload_modules`. `read` are the owners that the subgraph's nodes read, whichever module holds them.
  void load(std::span<const ModuleId> modules, std::span<const WeightId> read = {});
  // `subgraph_offload_modules`, for all that was loaded since the last call of this or of keep().
  void unload();
  void keep();
  // `subgraph_stage_modules`: the host reads these ahead, if they wait on disk.
  void stage(std::span<const ModuleId> modules);

  Buffer onload(WeightId weight);
  void replace(WeightId weight, Buffer buffer);
  void add_parameter(ModuleId module, Bytes bytes);
  void share_parameter(ModuleId module, Bytes bytes);
  void untie();
  // Brings the host's figure up to date, which adding parameters does not.
  void settle();

  // Of a module's own weights and added parameters.
  [[nodiscard]] Bytes bytes_of(ModuleId module) const;
  // Of all that waits, wherever that is.
  [[nodiscard]] Bytes stored_bytes() const { return stored_; }

 private:
  void load_weight(WeightId weight);
  Buffer copy_to_device(WeightId weight);
  void store(Bytes bytes) { stored_ += bytes; }

  const SizedModel& sized_;
  Events& events_;
  WeightHome home_;
  bool renews_host_copies_;
  int64_t ranks_;
  IdVector<WeightId, Buffer> on_device_;
  IdVector<WeightId, uint32_t> loaded_copies_;  // By owner.
  IdVector<WeightId, uint32_t> sharers_;        // By owner: the other weights that still have its storage.
  IdVector<ModuleId, absl::InlinedVector<Bytes, 2>> parameters_;
  IdVector<ModuleId, bool> is_kept_;
  std::vector<ModuleId> loaded_modules_;
  std::vector<WeightId> loaded_;
  std::vector<Buffer> loaded_parameters_;
  std::vector<Buffer> kept_parameters_;
  Bytes stored_;
  Bytes shared_;  // What the copies of shared parameters will add to that.
  Bytes away_;    // Of the stored bytes, those that are loaded for now, and for good.
  Bytes kept_;
  Buffer waiting_;
  Buffer staged_;
};

}  // namespace fxfit
