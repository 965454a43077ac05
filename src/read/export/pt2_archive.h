#pragma once

#include <vector>

#include "fxfit/model/graph.h"
#include "fxfit/read/input_bytes.h"

namespace fxfit {

// Each program of a torch.export archive, in order of name. Reads the directory and JSON, and never loads a
// weight or a pickle. Throws ForeignInput, saying what the archive holds, if it has no program.
std::vector<Graph> read_pt2_archive(const InputBytes& input);

}  // namespace fxfit
