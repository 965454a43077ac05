#pragma once

#include <string_view>

namespace fxfit {

// By the first fields alone, so a model that is cut short still looks like one.
bool looks_like_onnx(std::string_view bytes);

}  // namespace fxfit
