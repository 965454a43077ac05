#pragma once

#include "fxfit/analysis/operators.h"
#include "fxfit/analysis/settings.h"

namespace fxfit {

// The most that an operator allocates inside itself at one time, beyond its inputs and results.
Bytes workspace_bytes(const OperatorCall& call, AttentionKernel attention);

}  // namespace fxfit
