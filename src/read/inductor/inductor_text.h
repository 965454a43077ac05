#pragma once

#include <string_view>
#include <vector>

#include "fxfit/model/kernel.h"
#include "read/inductor/source_lines.h"

namespace fxfit {

// False for most text that has no kernel.
bool may_have_kernels(std::string_view text);

// The kernels in one writer's lines, copies included. Throws Error, with the line, where a kernel is seen and its
// inductor_meta is missing, cut off or malformed.
std::vector<KernelMeta> read_kernels(SourceLines lines);

}  // namespace fxfit
