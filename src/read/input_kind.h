#pragma once

#include <cstdint>
#include <string_view>

namespace fxfit {

enum class InputKind : uint8_t { kArchive, kOnnx, kExportProgram, kPlainFx, kKernelJson, kText };

// Tells the kind from the first bytes, or from the keys of the first JSON object. Throws ForeignInput, saying what to
// do, for a file that it knows to be something else.
InputKind input_kind(std::string_view bytes);

}  // namespace fxfit
