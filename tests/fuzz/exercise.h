#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "fxfit/model/graph.h"
#include "fxfit/model/kernel.h"
#include "fxfit/model/program.h"
#include "fxfit/read/padded_text.h"

// What a parser accepts must also be safe for all that comes after it.
namespace fxfit::test {

// An Error is a fine answer. Any other exception, crash, leak or hang is a finding.
int fuzz(const uint8_t* data, size_t size, const std::function<void(PaddedText)>& parse);

void exercise(const Graph& graph);
void exercise(const std::vector<KernelMeta>& kernels, const std::vector<Program>& programs = {});

}  // namespace fxfit::test
