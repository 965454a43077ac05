#pragma once

#include <string_view>
#include <vector>

#include "fxfit/model/kernel.h"
#include "fxfit/read/padded_text.h"

namespace fxfit {

// Whether a top-level key marks a JSON object as a kernel's inductor_meta.
bool is_kernel_key(std::string_view key);

// Reads one inductor_meta object, an array of them, or JSON Lines. Throws Error, with the line, for malformed JSON and
// for a record that is no kernel.
std::vector<KernelMeta> read_kernel_json(PaddedText text);

}  // namespace fxfit
