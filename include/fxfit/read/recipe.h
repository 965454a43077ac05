#pragma once

#include "fxfit/model/recipe.h"
#include "fxfit/read/input_bytes.h"

namespace fxfit {

// An llm-compressor recipe, in YAML or JSON. The caller fills in `path`. Throws Error, with the line and the cause.
Recipe read_recipe(const InputBytes& bytes);

}  // namespace fxfit
