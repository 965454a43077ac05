#pragma once

#include <string_view>

#include "fxfit/model/graph.h"

namespace fxfit {

using ModuleSet = IdVector<ModuleId, bool>;

// The modules that a pattern of llm-compressor matches: by full name, by the name of the class or a base class, or by
// "re:" and an expression that matches the start of the name. Throws Error for a bad expression.
ModuleSet match_modules(const Graph& graph, std::string_view pattern);

}  // namespace fxfit
