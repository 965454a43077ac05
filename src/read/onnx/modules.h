#pragma once

#include <onnx/onnx_pb.h>

#include <vector>

#include "fxfit/model/graph_builder.h"

namespace fxfit::onnx_reader {

// Adds the modules and calls that PyTorch's exporters record, and returns each node's innermost call.
std::vector<CallId> read_module_calls(const onnx::GraphProto& graph, GraphBuilder& builder);

}  // namespace fxfit::onnx_reader
