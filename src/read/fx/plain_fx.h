#pragma once

#include "fxfit/model/graph.h"
#include "fxfit/read/padded_text.h"

namespace fxfit {

// A torch.fx graph in the format of data/schemas.
Graph read_plain_fx(PaddedText text);

}  // namespace fxfit
