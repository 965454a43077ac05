#pragma once

#include "fxfit/analysis/operators.h"

namespace fxfit {

struct Alias {
  ValueId source = {};  // The input whose storage the result shares; none if it has its own.
  bool decided = true;  // False if that depends on sizes that are unknown.
};

// For one of a call's tensors, counted without the tuple that plain FX puts around them.
Alias find_alias(const OperatorCall& call, size_t index, ValueId result);

}  // namespace fxfit
