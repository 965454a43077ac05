#pragma once

#include <cstdint>
#include <string_view>

namespace fxfit {

enum class InputKind : uint8_t { kOnnx, kExportProgram, kPlainFx, kKernelJson, kText };

bool is_archive(std::string_view first_bytes);

// Throws ForeignInput, saying what to do, if these start a file that fxfit knows and does not read.
void refuse_by_first_bytes(std::string_view first_bytes);

// For any other input. JSON is told by the keys of its first object; if they are not ours, this throws ForeignInput.
InputKind input_kind(std::string_view bytes);

}  // namespace fxfit
