#pragma once

#include <onnx/onnx_pb.h>

namespace fxfit::onnx_reader {

// Replaces each call of a model-local function by the function's nodes, so that what they allocate is seen.
void inline_functions(onnx::ModelProto& model);

}  // namespace fxfit::onnx_reader
