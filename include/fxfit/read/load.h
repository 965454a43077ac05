#pragma once

#include <vector>

#include "fxfit/model/graph.h"
#include "fxfit/model/kernel.h"
#include "fxfit/read/input_bytes.h"

namespace fxfit {

struct Contents {
  std::vector<Graph> graphs;
  std::vector<KernelMeta> kernels;
};

// Reads an input of any kind, telling the kind from the bytes. Throws ForeignInput, saying what it is instead, if it
// holds no graph or kernel, and Error if it is broken.
Contents load(const InputBytes& input);

// Without a byte-order mark.
PaddedText text_of(PaddedText bytes);

}  // namespace fxfit
