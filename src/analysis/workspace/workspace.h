#pragma once

#include "analysis/operators/operators.h"
#include "fxfit/analysis/settings.h"

namespace fxfit {

// The most that an operator allocates inside itself at one time, beyond its inputs and results.
Bytes workspace_bytes(const OperatorCall& call, AttentionKernel attention);

// Null for an operator that has no rule.
WorkspaceRule find_workspace_rule(std::string_view family);

// Whether the operator has no rule, though it can allocate much inside itself.
bool has_unmodelled_workspace(std::string_view family);

}  // namespace fxfit
