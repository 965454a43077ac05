#include "read/onnx/entry_points.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const fxfit::OnnxEntryPoints fxfit_onnx_entry_points{fxfit::looks_like_onnx, fxfit::read_onnx};
