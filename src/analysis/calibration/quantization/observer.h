#pragma once

#include "analysis/calibration/quantization/scheme.h"
#include "analysis/calibration/tensors/tensor.h"

namespace fxfit {

// What an observer keeps of a tensor: the range of each group that gets a scale.
struct Extremes {
  Tensor least;
  Tensor greatest;

  explicit operator bool() const { return static_cast<bool>(least); }
};

// `flatten_for_calibration`, for a weight. Only blocks need a copy.
Tensor flatten_weight(const Tensor& weight, const Matrix& matrix, const QuantizationArgs& args);

// `_get_min_max`.
Extremes min_max(const Tensor& observed, int64_t groups);

// `update_statistics_from_observed`, of the observer that `args` names. Only a weight's columns have an importance.
Extremes find_extremes(const Tensor& observed, int64_t groups, const QuantizationArgs& args, bool has_importance);

}  // namespace fxfit
