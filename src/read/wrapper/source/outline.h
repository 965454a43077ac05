#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "fxfit/core/dtype.h"
#include "fxfit/core/text_map.h"
#include "read/inductor/source_lines.h"

namespace fxfit::wrapper {

// A kernel that a wrapper's module compiles.
struct KernelDefinition {
  uint32_t first_line = 0;
  uint32_t last_line = 0;
  std::string_view signature = {};  // The line that has the types of its arguments.
};

// The parts of one generated module.
struct Outline {
  uint32_t line = 0;
  std::string_view aot_id = {};  // "3_forward".
  ViewMap<SourceLines> functions = {};
  ViewMap<KernelDefinition> kernels = {};
};

// False for most text that has no wrapper.
bool may_have_wrappers(std::string_view text);

// The wrappers in one writer's lines. One that is cut short may have no function at all. Throws Error for one that is
// seen behind other text.
std::vector<Outline> find_wrappers(SourceLines lines);

// The element types of the pointers in a Triton or C++ kernel's signature, in order.
std::vector<DType> pointer_types(std::string_view signature);

}  // namespace fxfit::wrapper
