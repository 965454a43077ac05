#pragma once

#include "analysis/operators/kernel_choice.h"
#include "analysis/operators/operators.h"
#include "analysis/workspace/temporaries.h"

namespace fxfit {

// Finds the workspace of a graph's calls on one back end. Each operator's rule is looked up once.
class WorkspaceRules {
 public:
  WorkspaceRules(const IdVector<OperatorId, OperatorTraits>& traits, const KernelChoice& kernels);

  [[nodiscard]] Workspace of(const OperatorCall& call) const;
  // False if a call may allocate more than its results and what of() gives.
  [[nodiscard]] bool is_modelled(OperatorId op) const { return entries_[op].is_modelled; }

 private:
  struct Entry {
    WorkspaceRule rule = nullptr;
    bool is_modelled = false;
  };

  KernelChoice kernels_;
  IdVector<OperatorId, Entry> entries_;
};

// The most that an operator allocates inside itself at one time, beyond its inputs and results.
Bytes workspace_bytes(const OperatorCall& call, AttentionKernel attention);

// Null for an operator that has no rule.
WorkspaceRule find_workspace_rule(std::string_view family);

// Whether the operator has no rule, though it can allocate much inside itself.
bool has_unmodelled_workspace(std::string_view family);

}  // namespace fxfit
