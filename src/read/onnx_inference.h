#pragma once

#include <onnx/onnx_pb.h>

#include <span>
#include <string>
#include <vector>

#include "onnx_types.h"

namespace fxfit::onnx_reader {

// Works out the shapes that a file leaves out, one node at a time.
class Inference {
 public:
  Inference(const onnx::ModelProto& model, Sizes& sizes);

  // Fills in what `outputs` lack. An omitted input is null.
  void infer(const onnx::NodeProto& node, std::span<const Facts* const> inputs, std::span<Facts> outputs);

  // What to do about the shapes that remain unknown.
  [[nodiscard]] std::string advice() const;

 private:
  Sizes& sizes_;
  TextMap<int64_t> opsets_;  // By domain.
};

}  // namespace fxfit::onnx_reader
