#include "analysis/calibration/quantization/saving.h"

#include "analysis/calibration/quantization/scheme.h"

namespace fxfit {
namespace {

// The `max_shard_size` of `modify_save_pretrained`.
constexpr int64_t kShardBytes = 20'000'000'000;

// `infer_module_format`: integers are packed only where activations are not quantized.
int64_t saved_bits(const Scheme& scheme) {
  return scheme.inputs && !scheme.weights->is_float ? 8 : scheme.weights->bits;
}

}  // namespace

Bytes host_bytes_for_saving(Session& session, const FinishedModel& model) {
  Bytes replaced;
  Bytes compressed;
  for (ModuleId module : session.modules()) {
    const ModuleWeight* weight = weight_args(session, module) != nullptr ? session.weight_of(module) : nullptr;
    if (weight == nullptr) continue;
    if (!weight->rows || !weight->columns) return Bytes::unknown();
    const int64_t elements = checked_mul(*weight->rows, *weight->columns);
    replaced += weight->dtype.bytes_for(elements);
    compressed += Bytes(ceil_div(checked_mul(elements, saved_bits(*session.scheme_of(module))), 8));
  }
  if (session.settings().weights == WeightHome::kHost) {
    // `compress_module` frees each weight that it replaces, but a mapping stays whole while any tensor uses it.
    return excess(model.stored, model.original) + (model.is_mapped ? compressed : Bytes());
  }
  // `PreTrainedModel.save_pretrained` gathers each shard on the host.
  const Bytes saved = excess(model.stored, replaced) + compressed;
  return saved.at_least() >= kShardBytes ? Bytes(kShardBytes) : saved;
}

Bytes most_device_bytes_for_saving(Session& session) {
  constexpr int64_t kBytesPerElement = 23;  // Of `compress_module` for NVFP4. FP8 and W4A16 take less.
  Bytes most;
  for (ModuleId module : session.modules()) {
    const ModuleWeight* weight = weight_args(session, module) != nullptr ? session.weight_of(module) : nullptr;
    if (weight != nullptr) most = larger(most, Bytes(weight->rows.value_or(0)) * weight->columns.value_or(0));
  }
  return most * kBytesPerElement;
}

}  // namespace fxfit
