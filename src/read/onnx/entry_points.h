#pragma once

#include "read/onnx/onnx.h"
#include "read/onnx/proto/looks_like_onnx.h"

namespace fxfit {

// What the program finds in libfxfit_onnx.so, under the name fxfit_onnx_entry_points.
struct OnnxEntryPoints {
  decltype(&looks_like_onnx) recognizes;
  decltype(&read_onnx) read;
};

}  // namespace fxfit
