#pragma once

#include "fxfit/model/graph.h"
#include "fxfit/read/padded_text.h"

namespace fxfit {

// A torch.export program's JSON.
Graph read_export_program(PaddedText text);

}  // namespace fxfit
