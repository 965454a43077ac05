#pragma once

#include <optional>
#include <vector>

#include "analysis/operators/operators.h"

namespace fxfit {

// An einsum call as PyTorch lines it up: every operand has a dimension for each label, the result's coming first.
struct Einsum {
  std::vector<BoundTensor> operands;  // Of size 1 where they lack a label. A repeated label is the diagonal.
  std::vector<size_t> summed;         // The dimensions that the result lacks.
};

// Empty if the equation does not match the operands, or their sizes are unknown.
std::optional<Einsum> read_einsum(const OperatorCall& call);

}  // namespace fxfit
