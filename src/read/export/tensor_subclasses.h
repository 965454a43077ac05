#pragma once

#include <string>

#include "fxfit/model/graph.h"
#include "read/bytes/zip_archive.h"

namespace fxfit {

// A program gives a wrapper subclass, such as a quantized weight, the type of a plain tensor. That says nothing of the
// tensors inside it, so this leaves the bytes of each such weight or input unknown. `top` is the archive's root folder.
void forget_subclass_sizes(ZipArchive& archive, const std::string& top, const std::string& program, Graph& graph);

}  // namespace fxfit
