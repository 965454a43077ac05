#pragma once

#include "analysis/operators/operators.h"

namespace fxfit {

// Whose storage a result has.
struct Alias {
  ValueId source = {};  // The input, or earlier result, whose storage the result shares; none if it has its own.
  bool decided = true;  // False if that depends on sizes that are unknown.
};

// For one of a call's tensors, counted without the tuple that plain FX puts around them.
Alias find_alias(const OperatorCall& call, size_t index, ValueId result);

// Null for an operator whose schema says all.
AliasRule find_alias_rule(std::string_view family);

// Null for an operator whose new storages are no larger than their strides need.
StorageRule find_storage_rule(std::string_view family);

}  // namespace fxfit
