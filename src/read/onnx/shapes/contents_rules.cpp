#include <array>

#include "read/onnx/shapes/node.h"

// The elements of the short integer lists from which a graph computes shapes as it runs.
namespace fxfit::onnx_reader {
namespace {

Dims shape(const NodeView& node) {
  const Dims& dims = node.dims(0);
  const auto rank = static_cast<int64_t>(dims.size());
  const auto position = [&](int64_t bound) { return std::clamp<int64_t>(bound < 0 ? bound + rank : bound, 0, rank); };
  const int64_t first = position(node.attribute_or("start", 0));
  return {dims.begin() + first, dims.begin() + std::max(first, position(node.attribute_or("end", rank)))};
}

Dims size(const NodeView& node) { return {node.sizes.product(node.dims(0))}; }

Dims unchanged(const NodeView& node) { return known(node.input(0).contents); }

// The older exporter puts pads in order by reversing and transposing a matrix.
Dims transpose(const NodeView& node) {
  require(node.dims(0).size() == 2 && node.list("perm") != Dims{node.sizes.of(0), node.sizes.of(1)});
  const Dims& from = known(node.input(0).contents);
  const auto rows = static_cast<size_t>(node.integer(node.dims(0)[0]));
  Dims turned;
  for (size_t at = 0; at < from.size(); ++at) turned.push_back(from[at % rows * (from.size() / rows) + at / rows]);
  return turned;
}

Dims negate(const NodeView& node) {
  Dims negated = node.contents(0);
  for (ExprId& element : negated) element = node.sizes.subtract(node.sizes.of(0), element);
  return negated;
}

Dims cast(const NodeView& node) {
  const int64_t to = node.attribute_or("to", 0);
  require(to == onnx::TensorProto::INT64 || to == onnx::TensorProto::INT32 || to == node.input(0).element_type);
  return node.contents(0);
}

Dims gather(const NodeView& node) {
  const Dims& from = node.contents(0);
  Dims taken;
  for (ExprId index : node.contents(1)) taken.push_back(from[axis_within(node.integer(index), from.size())]);
  return taken;
}

Dims slice_contents(const NodeView& node) {
  const Dims& from = known(node.input(0).contents);
  const std::vector<SlicedAxis> axes = sliced_axes(node);
  require(axes.size() == 1 && axes[0].axis == 0);
  Dims taken;
  const auto rows = static_cast<size_t>(node.integer(node.dims(0)[0]));
  for (int64_t at = 0; !from.empty() && at < node.integer(axes[0].count); ++at) {
    const size_t row = axis_within(node.integer(axes[0].first) + at * axes[0].step, rows);
    const auto elements = std::span(from).subspan(row * (from.size() / rows), from.size() / rows);
    taken.insert(taken.end(), elements.begin(), elements.end());
  }
  return taken;
}

Dims concat_contents(const NodeView& node) {
  Dims joined;
  for (size_t at = 0; at < node.inputs.size(); ++at) {
    joined.insert(joined.end(), node.contents(at).begin(), node.contents(at).end());
  }
  return joined;
}

Dims constant_of_shape_contents(const NodeView& node) {
  const onnx::AttributeProto* value = node.attribute("value");
  require(value != nullptr);
  const Dims fill = known(facts_of(value->t(), node.sizes).contents);
  const auto count = static_cast<size_t>(node.integer(node.scalar(0)));
  require(fill.size() == 1 && count <= kLongestContents);
  Dims filled(count, fill[0]);
  return filled;
}

Dims reduce_product(const NodeView& node) { return {node.sizes.product(node.contents(0))}; }

// Combines the inputs' elements at each position. A single element stands for every position.
template <size_t kInputs, class Combine>
Dims elementwise(const NodeView& node, Combine combine) {
  require(node.inputs.size() == kInputs);
  size_t count = 1;
  for (size_t input = 0; input < kInputs; ++input) count = std::max(count, node.contents(input).size());
  Dims results;
  for (size_t at = 0; at < count; ++at) {
    std::array<ExprId, kInputs> operands;
    for (size_t input = 0; input < kInputs; ++input) {
      operands[input] = node.contents(input).size() == count ? node.contents(input)[at] : node.scalar(input);
    }
    results.push_back(std::apply(combine, operands));
  }
  return results;
}

template <ExprId (Sizes::*kOperation)(ExprId, ExprId)>
Dims arithmetic(const NodeView& node) {
  return elementwise<2>(node, [&](ExprId a, ExprId b) { return (node.sizes.*kOperation)(a, b); });
}

// Div rounds toward zero, which is the floor only for such operands.
ExprId quotient(ExprId a, ExprId b, Sizes& sizes) {
  return sizes.is_never_negative(a) && sizes.is_never_negative(b) ? sizes.floor_divide(a, b) : ExprId();
}

Dims divide(const NodeView& node) {
  return elementwise<2>(node, [&](ExprId a, ExprId b) { return quotient(a, b, node.sizes); });
}

Dims remainder(const NodeView& node) {
  Sizes& sizes = node.sizes;
  const bool truncates = node.attribute_or("fmod", 0) != 0;
  return elementwise<2>(node, [&](ExprId a, ExprId b) {
    return sizes.subtract(a, sizes.multiply(truncates ? quotient(a, b, sizes) : sizes.floor_divide(a, b), b));
  });
}

Dims equal(const NodeView& node) {
  Sizes& sizes = node.sizes;
  return elementwise<2>(node, [&](ExprId a, ExprId b) {
    if (a && a == b) return sizes.of(1);
    const auto differs_from = [&](ExprId constant, ExprId other) {
      const std::optional<int64_t> value = sizes.integer(constant);
      return value && (sizes.integer(other) || (*value < 0 && sizes.is_never_negative(other)));
    };
    return differs_from(a, b) || differs_from(b, a) ? sizes.of(0) : ExprId();
  });
}

Dims where(const NodeView& node) {
  return elementwise<3>(node, [&](ExprId condition, ExprId a, ExprId b) {
    const std::optional<int64_t> holds = node.sizes.integer(condition);
    if (!holds) return ExprId();
    return *holds != 0 ? a : b;
  });
}

}  // namespace

Rule contents_rule(std::string_view op) {
  // clang-format off
  static constexpr auto kRules = std::to_array<NamedRule>({
      {"Add", arithmetic<&Sizes::add>}, {"Cast", cast}, {"Concat", concat_contents}, {"ConstantOfShape", constant_of_shape_contents},
      {"Div", divide}, {"Equal", equal}, {"Gather", gather}, {"Identity", unchanged}, {"Max", arithmetic<&Sizes::max>},
      {"Min", arithmetic<&Sizes::min>}, {"Mod", remainder}, {"Mul", arithmetic<&Sizes::multiply>}, {"Neg", negate},
      {"ReduceProd", reduce_product}, {"Reshape", unchanged}, {"Shape", shape}, {"Size", size}, {"Slice", slice_contents},
      {"Squeeze", unchanged}, {"Sub", arithmetic<&Sizes::subtract>}, {"Transpose", transpose},
      {"Unsqueeze", unchanged}, {"Where", where}});
  // clang-format on
  return rule_named(kRules, op);
}

}  // namespace fxfit::onnx_reader
