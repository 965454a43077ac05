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

inline std::vector<KernelMeta> read_inductor_text(std::string_view text) {
  std::vector<KernelMeta> all;
  for (const SourceLines lines : lines_by_writer(text)) {
    for (KernelMeta& kernel : read_kernels(lines)) all.push_back(std::move(kernel));
  }
  return all;
}

}  // namespace fxfit
