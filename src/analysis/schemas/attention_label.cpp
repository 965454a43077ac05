#include "analysis/schemas/attention_label.h"

#include <fmt/core.h>

namespace fxfit {

std::string attention_label(const AttentionShape& shape) {
  const auto text = [](std::optional<int64_t> size) { return size ? std::to_string(*size) : "?"; };
  const std::string window = shape.window > 0 ? fmt::format("W{} ", shape.window) : "";
  const char masking = shape.is_causal ? 'C' : shape.mask ? 'M' : 'N';
  return fmt::format("B{} Hq{} Hkv{} Q{} K{} D{} {}{}", text(shape.batch), text(shape.query_heads),
                     text(shape.key_heads), text(shape.query_length), text(shape.key_length), text(shape.head_size),
                     window, masking);
}

}  // namespace fxfit
