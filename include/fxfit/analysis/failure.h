#pragma once

#include <string>

namespace fxfit {

struct Failure {
  std::string path;
  std::string subject;  // "subgraph 4 (model.layers.3)", "whole model", "host", "kernel triton_poi_fused_0".
  std::string message;
};

}  // namespace fxfit
