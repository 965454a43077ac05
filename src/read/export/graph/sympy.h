#pragma once

#include <string_view>

#include "fxfit/model/graph_builder.h"

namespace fxfit {

// Parses sympy's srepr text, such as "Mul(Integer(4), Symbol('s0', integer=True))". A function that is not known here
// becomes an opaque expression. Throws Error for anything that is not such text.
ExprId read_sympy(std::string_view text, GraphBuilder& builder);

}  // namespace fxfit
