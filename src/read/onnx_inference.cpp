#include "onnx_inference.h"

#include "onnx_wire.h"

namespace fxfit::onnx_reader {

Inference::Inference(const onnx::ModelProto& model, Sizes& sizes) : sizes_(sizes) {
  for (const auto& opset : model.opset_import()) opsets_[opset.domain()] = opset.version();
}

void Inference::infer(const onnx::NodeProto& node, std::span<const Facts* const>, std::span<Facts> outputs) {
  if (node.op_type() == "Constant" && !outputs.empty()) outputs[0].fill_from(facts_of_constant(node, sizes_));
}

std::string Inference::advice() const { return "add shapes with onnx.shape_inference.infer_shapes_path()"; }

}  // namespace fxfit::onnx_reader
