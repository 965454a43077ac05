#include <array>
#include <cmath>

#include "read/onnx/shapes/node.h"

// Convolution, pooling and resizing, over an input of [batch, channels, spatial axes...].
namespace fxfit::onnx_reader {
namespace {

constexpr size_t kFirstSpatial = 2;

struct Window {
  Dims spans;  // The kernel, spread out by its dilations.
  Dims strides;
  Dims pads;  // At the start of each spatial axis, then at the end of each.
  bool keeps_size = false;

  [[nodiscard]] ExprId padding(size_t axis, Sizes& sizes) const {
    return sizes.add(pads[axis], pads[spans.size() + axis]);
  }
};

Dims list_or(const NodeView& node, std::string_view name, size_t count, int64_t otherwise) {
  Dims items = node.list(name).value_or(Dims(count, node.sizes.of(otherwise)));
  require(items.size() == count);
  return items;
}

Window window_of(const NodeView& node, Dims kernel) {
  Sizes& sizes = node.sizes;
  const size_t count = kernel.size();
  require(node.dims(0).size() == kFirstSpatial + count);
  const Dims dilations = list_or(node, "dilations", count, 1);
  const onnx::AttributeProto* auto_pad = node.attribute("auto_pad");
  Window window{std::move(kernel), list_or(node, "strides", count, 1), list_or(node, "pads", 2 * count, 0),
                auto_pad != nullptr && auto_pad->s().starts_with("SAME")};
  for (size_t axis = 0; axis < count; ++axis) {
    require(node.integer(window.strides[axis]) > 0);
    ExprId& span = window.spans[axis];
    span = sizes.add(sizes.multiply(sizes.subtract(span, sizes.of(1)), dilations[axis]), sizes.of(1));
  }
  return window;
}

Dims slide(const NodeView& node, const Window& window) {
  Sizes& sizes = node.sizes;
  const bool rounds_up = node.attribute_or("ceil_mode", 0) != 0;
  Dims dims = node.dims(0);
  for (size_t axis = 0; axis < window.spans.size(); ++axis) {
    ExprId& size = dims[kFirstSpatial + axis];
    const ExprId stride = window.strides[axis];
    // The windows that start before the end of the input.
    const ExprId starts = sizes.ceil_divide(sizes.add(size, window.pads[axis]), stride);
    // Constants are summed first, so that a size that does not change keeps its form.
    const ExprId slack = sizes.add(sizes.subtract(window.padding(axis, sizes), window.spans[axis]), stride);
    if (window.keeps_size) {
      size = sizes.ceil_divide(size, stride);
    } else if (rounds_up) {
      size = sizes.min(sizes.ceil_divide(sizes.add(size, slack), stride), starts);
    } else {
      size = sizes.floor_divide(sizes.add(size, slack), stride);
    }
  }
  return dims;
}

Dims kernel_of(const Dims& weight) {
  require(weight.size() > kFirstSpatial);
  return {weight.begin() + kFirstSpatial, weight.end()};
}

Dims pool(const NodeView& node) { return slide(node, window_of(node, known(node.list("kernel_shape")))); }

template <size_t kWeight>
Dims convolve(const NodeView& node) {
  Dims dims = slide(node, window_of(node, kernel_of(node.dims(kWeight))));
  dims[1] = node.dims(kWeight)[0];
  return dims;
}

Dims convolve_transposed(const NodeView& node) {
  Sizes& sizes = node.sizes;
  const Window window = window_of(node, kernel_of(node.dims(1)));
  const size_t count = window.spans.size();
  const Dims extra = list_or(node, "output_padding", count, 0);
  const std::optional<Dims> given = node.list("output_shape");
  require(!given || given->size() == count);
  Dims dims = node.dims(0);
  dims[1] = sizes.multiply(node.dims(1)[1], sizes.of(node.attribute_or("group", 1)));
  for (size_t axis = 0; axis < count; ++axis) {
    ExprId& size = dims[kFirstSpatial + axis];
    const ExprId trimmed = sizes.add(window.strides[axis], window.padding(axis, sizes));
    const ExprId margin = sizes.subtract(sizes.add(window.spans[axis], extra[axis]), trimmed);
    size = sizes.multiply(size, window.strides[axis]);
    if (!window.keeps_size) size = sizes.add(size, margin);
    if (given) size = (*given)[axis];
  }
  return dims;
}

ExprId scaled(ExprId size, float scale, Sizes& sizes) {
  constexpr float kDenominator = 1024;
  constexpr float kLargest = 0x1p40F;
  require(scale > 0 && scale < kLargest / kDenominator);
  if (const std::optional<int64_t> value = sizes.integer(size)) {
    const float product = static_cast<float>(*value) * scale;  // Runtimes too multiply in single precision.
    require(product < kLargest);
    return sizes.of(static_cast<int64_t>(product));
  }
  const float numerator = scale * kDenominator;
  if (numerator != std::floor(numerator)) return {};
  return sizes.floor_divide(sizes.multiply(size, sizes.of(static_cast<int64_t>(numerator))),
                            sizes.of(static_cast<int64_t>(kDenominator)));
}

Dims resize(const NodeView& node) {
  require(node.attribute("axes") == nullptr && node.attribute("keep_aspect_ratio_policy") == nullptr);
  if (node.has_input(3)) return node.contents(3);
  const onnx::AttributeProto* mode = node.attribute("coordinate_transformation_mode");
  require(mode == nullptr || mode->s() != "tf_crop_and_resize");
  const std::vector<float>& scales = known(node.input(node.inputs.size() == 2 ? 1 : 2).reals);
  Dims dims = node.dims(0);
  require(scales.size() == dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) dims[axis] = scaled(dims[axis], scales[axis], node.sizes);
  return dims;
}

}  // namespace

Rule window_dims_rule(std::string_view op) {
  // clang-format off
  static constexpr auto kRules = std::to_array<NamedRule>({
      {"AveragePool", pool}, {"Conv", convolve<1>}, {"ConvInteger", convolve<1>}, {"ConvTranspose", convolve_transposed},
      {"LpPool", pool}, {"MaxPool", pool}, {"QLinearConv", convolve<3>}, {"Resize", resize}, {"Upsample", resize}});
  // clang-format on
  return rule_named(kRules, op);
}

}  // namespace fxfit::onnx_reader
