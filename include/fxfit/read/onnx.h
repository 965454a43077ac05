#pragma once

#include <string_view>

#include "fxfit/model/graph.h"

namespace fxfit {

// By the first fields alone, so a model that is cut short still looks like one.
bool looks_like_onnx(std::string_view bytes);

// Never looks at the data of large tensors. Throws Error with the place and cause.
Graph read_onnx(std::string_view bytes);

}  // namespace fxfit
