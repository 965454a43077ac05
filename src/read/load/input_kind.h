#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "fxfit/read/load.h"

namespace fxfit {

enum class InputKind : uint8_t { kExportProgram, kPlainFx, kKernelJson, kText, kOther };

// The reader that an input goes to.
struct Recognized {
  InputKind kind;
  std::optional<OtherInput> otherwise = {};  // What it is, for kOther and for a text in which nothing is found.
};

bool is_archive(std::string_view first_bytes);

// Throws ForeignInput, saying what to do, if these start a file that fxfit knows and does not read.
void refuse_by_first_bytes(std::string_view first_bytes);

// Whether these start a file that is no text. A log may hold a stray NUL.
bool is_binary(std::string_view first_bytes);

// For a text in which nothing was found. Throws ForeignInput if JSON of ours lies further in.
void refuse_buried_json(std::string_view text);

// For an input that is neither an archive nor binary. JSON is told by the keys of its first object.
Recognized recognize_text(std::string_view text);

}  // namespace fxfit
