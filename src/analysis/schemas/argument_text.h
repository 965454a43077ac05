#pragma once

#include <span>
#include <string>

#include "analysis/schemas/schema_key.h"

namespace fxfit {

// "bfloat16[1, 2048, 4096], dim=-1". `info` names the arguments that the file does not.
std::string argument_text(const Graph& graph, const BoundSizes& sizes, const OperatorInfo* info,
                          std::span<const SchemaKeyBuilder::KeyedArgument> arguments);

}  // namespace fxfit
