#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fxfit/analysis/run_result.h"
#include "fxfit/model/program.h"

namespace fxfit {

// The worst moment of some lines of a wrapper. Its weights are the inputs, its statistics what is held outside the
// graph, and its module the tensor that was being allocated.
struct ProgramStretch : Stretch {
  ProgramKind kind = ProgramKind::kInference;  // Whose line it is: a step's timeline runs on into the backward.
  uint32_t line = 0;
};

struct ProgramResult {
  std::string path;
  uint32_t line = 0;
  std::string id;
  ProgramKind kind = ProgramKind::kInference;
  std::string device_type;
  std::map<std::string, std::optional<int64_t>> dims;  // Each symbol, at the value that was used.
  std::vector<std::string> dims_at_example;            // Those that nothing set.

  Bytes input_bytes;
  Bytes peak_bytes;                      // With its inputs.
  std::optional<Bytes> step_peak_bytes;  // Of a forward program whose backward was found: the peak over both.
  std::optional<size_t> partner;         // The other program of its step, among the results.

  // Of the whole step where there is one, and with what is held outside the graph.
  DeviceNeed device;
  ProgramStretch worst;
  std::vector<ProgramStretch> timeline;  // Only where a rendering asked for it.

  std::map<std::string, int64_t> eager_ops;
  std::vector<std::string> unmodelled_ops;  // Not compiled, and may allocate more than the wrapper shows.
  std::vector<ProgramUnknown> unknowns;     // The first few.

  // A step is judged once, as its forward program.
  [[nodiscard]] bool is_judged_with_forward() const { return kind == ProgramKind::kBackward && partner; }
};

}  // namespace fxfit
