#pragma once

#include <cstdint>

#include "analysis/calibration/quantization/quantize.h"
#include "analysis/calibration/tensors/tensor.h"

// GPTQ's `quantize_weight`, as two releases of llm-compressor have it.
namespace fxfit {

struct GptqProblem {
  Matrix weight;
  QuantizationArgs args;
  int64_t block_size = 0;
  int64_t modules = 1;  // Equal ones that are solved together.
};

// Since 0.14. It works in place on the stacked float32 weights and Hessians, and gives the quantized weights.
Tensor quantize_stacked_weights(const GptqProblem& problem, const Tensor& weights, const Tensor& hessians,
                                const QuantizationParameters& parameters);

// Until 0.13, for one module. It gives the quantized weight in the model's type.
Tensor quantize_single_weight(const GptqProblem& problem, const Tensor& hessian);

}  // namespace fxfit
