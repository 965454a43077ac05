#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "analysis/calibration/session/session.h"

namespace fxfit {

// The arguments of some modules' calls on every batch, kept so that the calls can be repeated: llm-compressor's
// IntermediatesCache, one for each module.
class ArgumentCache {
 public:
  explicit ArgumentCache(Place place) : place_(place) {}

  void append(Session& session, const HookedCall& call);
  [[nodiscard]] bool has(ModuleId module) const { return modules_.contains(module); }
  void erase(ModuleId module) { modules_.erase(module); }

  // `pin_memory`, on each batch.
  void pin(Session& session, ModuleId module);
  // `[module(**batch) for batch in cache]`, and then the first output of each.
  std::vector<Buffer> run_samples(Session& session, ModuleId module);

 private:
  // One argument, of one batch or of several.
  struct Kept {
    Buffer original;
    Buffer copies;
  };

  struct Calls {
    std::vector<std::shared_ptr<Kept>> kept;
    std::vector<Bytes> argument_bytes;  // Of one batch.
    int64_t batches = 0;
  };

  std::shared_ptr<Kept> keep(Session& session, const Activation& input, int64_t batches);

  Place place_;
  absl::flat_hash_map<ModuleId, Calls> modules_;
  // By tensor and batch, since layers share their mask and positions.
  absl::flat_hash_map<std::pair<TensorTag, int64_t>, std::weak_ptr<Kept>> shared_;
  std::map<int64_t, Buffer> pinned_;  // By the size of a block.
};

}  // namespace fxfit
