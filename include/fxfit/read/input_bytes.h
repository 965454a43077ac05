#pragma once

#include <cstddef>
#include <string>

#include "fxfit/read/padded_text.h"

namespace fxfit {

// The bytes of a file, or of standard input for "-". A regular file is mapped, so what is never looked at is never
// read: an archive's weights cost nothing.
class InputBytes {
 public:
  // Throws Error if it cannot be read.
  explicit InputBytes(const std::string& path);
  InputBytes(const InputBytes&) = delete;
  InputBytes& operator=(const InputBytes&) = delete;
  ~InputBytes();

  [[nodiscard]] PaddedText text() const { return PaddedText({data_, size_}); }

 private:
  void map_file(int descriptor, size_t size);
  void read_stream(int descriptor);
  void grow_mapping(size_t bytes);

  char* data_ = nullptr;
  size_t size_ = 0;
  size_t mapped_bytes_ = 0;
};

}  // namespace fxfit
