#pragma once

#include <cstdint>
#include <string_view>

#include "fxfit/core/bytes.h"

namespace fxfit {

// An element type. The default one is unknown, and so is the size of anything made of it.
class DType {
 public:
  constexpr DType() = default;

  // Any PyTorch name or alias, with or without "torch."; unknown for other text.
  static DType from_torch_name(std::string_view name);
  // Also the types that pack several elements into a byte, which PyTorch lacks: "packed_int4" and so on.
  static DType from_name(std::string_view name);

  [[nodiscard]] bool known() const { return index_ != 0; }
  [[nodiscard]] std::string_view name() const;  // PyTorch's own, without "torch."
  [[nodiscard]] int bits() const;
  [[nodiscard]] bool is_floating() const;
  [[nodiscard]] bool is_complex() const;
  [[nodiscard]] Bytes bytes_for(int64_t elements) const;
  [[nodiscard]] uint8_t code() const { return index_; }
  friend bool operator==(DType, DType) = default;

 private:
  explicit DType(uint8_t index) : index_(index) {}

  uint8_t index_ = 0;
};

}  // namespace fxfit
