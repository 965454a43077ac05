#pragma once

#include "analysis/calibration/quantization/scheme.h"
#include "analysis/calibration/tensors/tensor.h"

// The arithmetic of compressed-tensors, by the names that it has there.
namespace fxfit {

struct QuantizationParameters {
  Tensor scale;
  Tensor zero_point;
  bool has_global_scale = false;
};

// Whether upstream takes its Triton kernels, which need fewer temporaries.
bool runs_triton(const Session& session);

// From the least or the greatest value of each group, which the caller holds.
QuantizationParameters calculate_qparams(const Tensor& extremes, const QuantizationArgs& args, bool has_global_scale);

// `maybe_pad_tensor_for_block_quant`.
Tensor pad_to_blocks(const Tensor& value, const Matrix& matrix, const QuantizationArgs& args);

// `_quantize_dequantize`, whose result has the wider of the value's and the scale's types.
Tensor quantize_dequantize(const Tensor& value, const QuantizationParameters& parameters, const QuantizationArgs& args);

Tensor fake_quantize(const Tensor& value, const Matrix& matrix, const QuantizationParameters& parameters,
                     const QuantizationArgs& args);

// The parameters that a module holds for a tensor. Nothing is allocated.
QuantizationParameters stored_qparams(Session& session, const Matrix& matrix, const QuantizationArgs& args);

}  // namespace fxfit
