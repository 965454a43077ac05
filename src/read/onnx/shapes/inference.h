#pragma once

#include <onnx/onnx_pb.h>

#include <span>
#include <string>

#include "read/onnx/shapes/node.h"

namespace fxfit::onnx_reader {

// Works out the shapes that a file leaves out, one node at a time.
class Inference {
 public:
  Inference(const onnx::ModelProto& model, Sizes& sizes);

  // An omitted input is null.
  [[nodiscard]] NodeView view_of(const onnx::NodeProto& node, std::span<const Facts* const> inputs) const;

  // Fills in what the outputs lack.
  void infer(const NodeView& node, std::span<Facts> outputs);

  // What to do about the first node that was left without a shape. Empty if none was.
  [[nodiscard]] const std::string& advice() const { return advice_; }

 private:
  Sizes& sizes_;
  TextMap<int64_t> opsets_;  // By domain.
  std::string advice_;
};

}  // namespace fxfit::onnx_reader
