#pragma once

#include <zip.h>

#include <cstdint>

#include "fxfit/read/input_bytes.h"

namespace fxfit {

// An input as libzip reads it. libzip does not say where an entry lies, but `position` shows it, which saves a copy.
struct ZipSource {
  const InputBytes& input;
  uint64_t position = 0;
  zip_error_t error = {};

  // A zip_source_callback, whose first argument is a ZipSource.
  static zip_int64_t serve(void* source, void* data, zip_uint64_t length, zip_source_cmd_t command);
};

}  // namespace fxfit
