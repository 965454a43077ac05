#pragma once

#include <onnx/onnx_pb.h>

#include <span>
#include <vector>

#include "fxfit/model/graph_builder.h"

namespace fxfit::onnx_reader {

struct AttributeBody {
  const onnx::GraphProto* proto;
  BodyId id;
};

// Appends a node's attributes as keyword arguments, sorted by name. `bodies` are its graphs, already read.
void append_attributes(const onnx::NodeProto& node, std::span<const AttributeBody> bodies, GraphBuilder& builder,
                       std::vector<Argument>& arguments);

}  // namespace fxfit::onnx_reader
