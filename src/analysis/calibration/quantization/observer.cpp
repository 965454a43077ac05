#include "analysis/calibration/quantization/observer.h"

#include <algorithm>

#include "analysis/calibration/quantization/quantize.h"

// Follows llm-compressor's observers/grid_search.py.
namespace fxfit {
namespace {

// `_GRID_SEARCH_TILE_SIZE`. The errors of a larger group are summed in parts, as float32.
constexpr int64_t kTileValues = 512;

// `observed.float().abs().amax(...)`
Tensor group_magnitudes(const Tensor& observed, int64_t groups) {
  Tensor magnitudes = observed.to(kFloat);
  magnitudes = magnitudes.map();
  return magnitudes.resized(groups);
}

// `_calculate_mse_error` and `_calculate_imatrix_error`.
Tensor calculate_error(const Tensor& observed, const Tensor& extremes, const QuantizationArgs& args,
                       int64_t error_width) {
  const bool is_mse = args.observer.kind == ObserverArgs::Kind::kMse;
  const QuantizationParameters parameters = calculate_qparams(extremes, args, false);
  const Tensor quantized = quantize_dequantize(observed, parameters, args);
  Tensor error = quantized.chain(2);
  if (!is_mse) error = error.to(kFloat);
  error = error.map();
  if (!is_mse && error_width != kFloat) error = error.to(error_width).to(kFloat);
  if (args.observer.normalizes_magnitude) {
    Tensor factor = observed.to(kFloat);
    for (int step = 0; step < 3; ++step) factor = factor.map();
    if (is_mse) error = factor.map();
  }
  const Tensor sums = error.resized(extremes.elements());
  return is_mse ? sums : sums.to(error_width);
}

// `_grid_search_observer`.
Extremes grid_search(const Tensor& observed, int64_t groups, const QuantizationArgs& args) {
  const bool sums_in_parts = observed.elements() / groups > kTileValues;
  const int64_t error_width =
      args.observer.kind == ObserverArgs::Kind::kImportance && sums_in_parts ? kFloat : observed.width();
  const Tensor least = observed.resized(groups).map();
  const Tensor greatest = observed.resized(groups).map();
  const Tensor magnitudes = args.observer.normalizes_magnitude ? group_magnitudes(observed, groups) : Tensor();
  const Tensor best_error = least.map_to(error_width);
  Extremes best = min_max(observed, groups);
  Extremes shrunk;
  Tensor error;
  Tensor improved;
  for (int64_t point = 0; point < std::min<int64_t>(args.observer.grid_points, 2); ++point) {
    shrunk.least = least.map();
    shrunk.greatest = greatest.map();
    error = calculate_error(observed, shrunk.least, args, error_width);
    improved = error.map_to(kBool);
  }
  return best;
}

// `_grid_search_observer_triton`.
Extremes grid_search_in_triton(const Tensor& observed, int64_t groups, QuantizationArgs args, bool has_importance) {
  const Tensor least = observed.resized(groups).map();
  const Tensor greatest = observed.resized(groups).map();
  args.scale_dtype = {};
  QuantizationParameters base = calculate_qparams(least, args, false);
  const Tensor least_base = least.chain(2);
  const Tensor greatest_base = greatest.chain(2);
  base.zero_point = base.zero_point.to(kFloat);
  const Tensor magnitudes = args.observer.normalizes_magnitude ? group_magnitudes(observed, groups) : Tensor();
  const Tensor importance = has_importance ? observed.map_to(kFloat) : Tensor();
  const Tensor best_step = least.map_to(kFloat);
  const int64_t parts = ceil_div(observed.elements() / groups, kTileValues);
  const Tensor partial_errors =
      parts > 1 ? best_step.resized(checked_mul(checked_mul(groups, parts), args.observer.grid_points)) : Tensor();
  const Tensor best_shrink = best_step.to(kLong).map_to(kFloat);
  const auto shrink = [&](const Tensor& extremes) {
    const Tensor product = extremes.to(kFloat).map();
    return product.width() == extremes.width() ? product : extremes.resized(groups, Purpose::kStatistics);
  };
  return {shrink(least), shrink(greatest)};
}

}  // namespace

Tensor flatten_weight(const Tensor& weight, const Matrix& matrix, const QuantizationArgs& args) {
  return args.strategy == Strategy::kBlock ? pad_to_blocks(weight, matrix, args).map() : weight;
}

Extremes min_max(const Tensor& observed, int64_t groups) {
  return {observed.resized(groups, Purpose::kStatistics), observed.resized(groups, Purpose::kStatistics)};
}

Extremes find_extremes(const Tensor& observed, int64_t groups, const QuantizationArgs& args, bool has_importance) {
  if (args.observer.kind == ObserverArgs::Kind::kMinMax || groups == 0) return min_max(observed, groups);
  QuantizationArgs searched = args;
  if (args.has_global_scale()) searched.scale_dtype = {};
  const bool has_kernel = args.is_float ? args.bits == 4 || args.bits == 8 : args.bits <= 8;
  return runs_triton(observed.session()) && has_kernel
             ? grid_search_in_triton(observed, groups, searched, has_importance)
             : grid_search(observed, groups, searched);
}

}  // namespace fxfit
