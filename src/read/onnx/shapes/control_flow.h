#pragma once

#include <span>
#include <vector>

#include "read/onnx/shapes/node.h"

// How shapes pass into and out of the bodies of If, Loop and Scan. A result may be shorter than what it describes.
namespace fxfit::onnx_reader {

struct BodyFacts {
  std::vector<Facts> inputs;
  std::vector<Facts> outputs;
};

// The inputs of a loop's body, on its first run.
std::vector<Facts> first_body_inputs(const NodeView& node);

// Whether each value that a loop carries can be shown to keep its shape, so that every run is like the first.
bool keeps_carried_shapes(const NodeView& node, const BodyFacts& body);

std::vector<Facts> control_flow_outputs(const NodeView& node, std::span<const BodyFacts> bodies);

}  // namespace fxfit::onnx_reader
