#pragma once

#include "analysis/calibration/session/session.h"

namespace fxfit {

// The weights when `oneshot` returns.
struct FinishedModel {
  Bytes original;
  Bytes stored;    // With the scales and whatever else modifiers added.
  bool is_mapped;  // Whether the weights are still those that `from_pretrained` mapped from the checkpoint.
};

// What `save_pretrained(save_compressed=True)` needs of the host, beyond the original weights that wait there.
Bytes host_bytes_for_saving(Session& session, const FinishedModel& model);

// A bound from measurements, on what compressing the largest quantized weight takes of the device.
Bytes most_device_bytes_for_saving(Session& session);

}  // namespace fxfit
