#pragma once

#include <string_view>

#include "fxfit/model/graph.h"

namespace fxfit {

// Never looks at the data of large tensors. Throws Error with the place and cause.
Graph read_onnx(std::string_view bytes);

}  // namespace fxfit
