#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fxfit/analysis/purpose.h"
#include "fxfit/core/bytes.h"
#include "fxfit/core/dtype.h"

// What a whole job needs of the device and the host, whether it is a graph's run, a recipe or a compiled program.
namespace fxfit {

// Indexed by Purpose.
using BytesByPurpose = std::array<Bytes, spellings(Purpose()).size()>;

// A storage, described by the tensor that created it.
struct LiveTensor {
  std::string name;
  std::string module;
  DType dtype;
  std::optional<std::vector<int64_t>> shape;
  Bytes bytes;
};

// The verdict's sum, but for the runtime and the reserve, which the settings hold.
struct DeviceNeed {
  Bytes allocated;  // What PyTorch would report as its peak.
  Bytes reserved;   // The least that the allocator must be able to take, such that no larger amount fails.
  std::optional<bool> fits;
  std::optional<Bytes> reserved_if_expandable;  // Only where expandable segments would turn a failure into a pass.
};

// The host's need, by its parts.
struct HostNeed {
  Bytes model;    // The weights that wait there.
  Bytes growth;   // What the run adds at its worst.
  Bytes process;  // Python and PyTorch themselves, for every rank.
  Bytes saving;   // What writing the result takes beyond the model.
  std::optional<bool> fits;

  // The run's caches are gone before saving starts.
  [[nodiscard]] Bytes total() const { return model + process + larger(growth, saving); }
};

// The worst moment of one stretch of a run: one phase of one subgraph, or some lines of a wrapper.
struct Stretch {
  Phase phase = Phase::kRunning;
  std::optional<uint32_t> subgraph;
  std::string modifier;  // The classes of the modifiers whose pass this is.
  std::string module;
  BytesByPurpose device;
  BytesByPurpose host;
  std::vector<LiveTensor> largest;  // A few of what the device holds, the largest first.
};

struct RunResult {
  DeviceNeed device;
  HostNeed host;
  Bytes disk_bytes;
  bool runs_subgraphs = false;  // False for a recipe that needs no data, and for the whole model at once.
  Stretch worst;                // Of the device.
  std::optional<Bytes> reserved_without_mask;  // Only where unpadded batches would turn a failure into a pass.
  std::vector<Stretch> timeline;               // Only where a rendering asked for it.
};

}  // namespace fxfit
