#include <absl/strings/str_replace.h>

#include <array>
#include <climits>
#include <map>
#include <utility>

#include "fxfit/core/text.h"
#include "read/onnx/shapes/node.h"

namespace fxfit::onnx_reader {
namespace {

ExprId broadcast(ExprId a, ExprId b, Sizes& sizes) {
  const std::optional<int64_t> x = sizes.integer(a);
  const std::optional<int64_t> y = sizes.integer(b);
  if (x == 1) return b;
  if (y == 1) return a;
  require(!x || !y || x == y);
  if (x || y) return x ? a : b;
  return sizes.max(a, b);  // They are equal, or one of them is 1.
}

Dims broadcast(Dims a, Dims b, Sizes& sizes) {
  if (a.size() < b.size()) a.swap(b);
  const size_t offset = a.size() - b.size();
  for (size_t axis = 0; axis < b.size(); ++axis) a[offset + axis] = broadcast(a[offset + axis], b[axis], sizes);
  return a;
}

Dims elementwise(const NodeView& node) {
  if (node.attribute_or("broadcast", 0) != 0) return node.dims(0);  // Before opset 7.
  Dims dims = node.dims(0);
  for (size_t at = 1; at < node.inputs.size(); ++at) dims = broadcast(std::move(dims), node.dims(at), node.sizes);
  return dims;
}

Dims matmul(const NodeView& node) {
  const Dims& a = node.dims(0);
  const Dims& b = node.dims(1);
  require(!a.empty() && !b.empty());
  const auto batch = [](const Dims& dims) { return dims.size() > 2 ? Dims(dims.begin(), dims.end() - 2) : Dims(); };
  Dims dims = broadcast(batch(a), batch(b), node.sizes);
  if (a.size() > 1) dims.push_back(a[a.size() - 2]);
  if (b.size() > 1) dims.push_back(b.back());
  return dims;
}

// Each label of an Einsum operand with its size, and the sizes that "..." stands for.
struct EinsumLabels {
  std::map<char, ExprId> sizes;
  Dims elided;

  void add(std::string_view term, const Dims& dims, Sizes& arithmetic) {
    const size_t letters = term.size() - (term.find('.') != std::string_view::npos ? 1 : 0);
    require(letters == term.size() ? dims.size() == letters : dims.size() >= letters);
    require(std::ranges::count(term, '.') <= 1);
    auto next = dims.begin();
    for (char label : term) {
      if (label == '.') {
        const auto first = std::exchange(next, next + std::ssize(dims) - static_cast<ptrdiff_t>(letters));
        elided = broadcast(elided, Dims(first, next), arithmetic);
      } else {
        ExprId& size = sizes.try_emplace(label, *next).first->second;
        size = broadcast(size, *next++, arithmetic);
      }
    }
  }
};

Dims einsum(const NodeView& node) {
  const onnx::AttributeProto* given = node.attribute("equation");
  require(given != nullptr);
  const std::string equation = absl::StrReplaceAll(given->s(), {{" ", ""}, {"...", "."}});
  const size_t arrow = equation.find("->");
  const std::vector<std::string_view> terms = split(std::string_view(equation).substr(0, arrow), ',');
  require(terms.size() == node.inputs.size());
  EinsumLabels labels;
  for (size_t at = 0; at < terms.size(); ++at) labels.add(terms[at], node.dims(at), node.sizes);
  std::string result = arrow != std::string::npos ? equation.substr(arrow + 2) : ".";
  for (const auto& [label, size] : labels.sizes) {
    if (arrow == std::string::npos && std::ranges::count(equation, label) == 1) result += label;
  }
  Dims dims;
  for (char label : result) {
    require((label == '.' || labels.sizes.contains(label)) && dims.size() <= limits::kTensorRank);
    const Dims sizes = label == '.' ? labels.elided : Dims{labels.sizes[label]};
    dims.insert(dims.end(), sizes.begin(), sizes.end());
  }
  return dims;
}

Dims reshape(const NodeView& node) {
  Dims dims = known(node.list("shape", 1));
  std::optional<size_t> rest;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const std::optional<int64_t> size = node.sizes.integer(dims[axis]);
    if (size == -1) {
      require(!rest);
      rest = axis;
      dims[axis] = node.sizes.of(1);
    } else if (size == 0 && node.attribute_or("allowzero", 0) == 0) {
      require(axis < node.dims(0).size());
      dims[axis] = node.dims(0)[axis];
    } else if (!node.sizes.is_never_negative(dims[axis])) {
      dims[axis] = {};
    }
  }
  if (!rest) return dims;
  const std::optional<Dims>& before = node.input(0).dims;
  dims[*rest] = before ? node.sizes.floor_divide(node.sizes.product(*before), node.sizes.product(dims)) : ExprId();
  return dims;
}

Dims flatten(const NodeView& node) {
  const std::span<const ExprId> dims = node.dims(0);
  const int64_t axis = node.attribute_or("axis", 1);
  const size_t cut = axis_within(axis, axis < 0 ? dims.size() : dims.size() + 1);
  return {node.sizes.product(dims.first(cut)), node.sizes.product(dims.subspan(cut))};
}

std::vector<bool> marked_axes(const NodeView& node, const Dims& axes, size_t rank) {
  std::vector<bool> marked(rank);
  for (ExprId axis : axes) {
    const size_t at = axis_within(node.integer(axis), rank);
    require(!marked[at]);
    marked[at] = true;
  }
  return marked;
}

Dims squeeze(const NodeView& node) {
  const Dims& before = node.dims(0);
  const Dims axes = node.list("axes", 1).value_or(Dims());
  const std::vector<bool> marked = marked_axes(node, axes, before.size());
  Dims dims;
  for (size_t axis = 0; axis < before.size(); ++axis) {
    if (axes.empty() ? node.integer(before[axis]) != 1 : !marked[axis]) dims.push_back(before[axis]);
  }
  return dims;
}

Dims reduce(const NodeView& node) {
  const Dims& before = node.dims(0);
  const Dims axes = node.list("axes", 1).value_or(Dims());
  const bool reduces_all = axes.empty() && node.attribute_or("noop_with_empty_axes", 0) == 0;
  const std::vector<bool> marked = marked_axes(node, axes, before.size());
  Dims dims;
  for (size_t axis = 0; axis < before.size(); ++axis) {
    if (!reduces_all && !marked[axis]) {
      dims.push_back(before[axis]);
    } else if (node.attribute_or("keepdims", 1) != 0) {
      dims.push_back(node.sizes.of(1));
    }
  }
  return dims;
}

Dims unsqueeze(const NodeView& node) {
  const Dims axes = known(node.list("axes", 1));
  auto next = node.dims(0).begin();
  Dims dims;
  for (bool is_new : marked_axes(node, axes, node.dims(0).size() + axes.size())) {
    dims.push_back(is_new ? node.sizes.of(1) : *next++);
  }
  return dims;
}

Dims concat(const NodeView& node) {
  Dims dims = node.dims(0);
  const size_t joined = axis_within(node.attribute_or("axis", 1), dims.size());
  for (size_t at = 1; at < node.inputs.size(); ++at) {
    const Dims& next = node.dims(at);
    require(next.size() == dims.size());
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (axis == joined) {
        dims[axis] = node.sizes.add(dims[axis], next[axis]);
      } else if (!dims[axis]) {
        dims[axis] = next[axis];
      }
    }
  }
  return dims;
}

Dims slice(const NodeView& node) {
  Dims dims = node.dims(0);
  for (const SlicedAxis& sliced : sliced_axes(node)) dims[sliced.axis] = sliced.count;
  return dims;
}

Dims expand(const NodeView& node) { return broadcast(node.dims(0), node.contents(1), node.sizes); }

Dims constant_of_shape(const NodeView& node) { return node.contents(0); }

Dims tile(const NodeView& node) {
  Dims dims = node.dims(0);
  require(node.inputs.size() == 2 && node.contents(1).size() == dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis)
    dims[axis] = node.sizes.multiply(dims[axis], node.contents(1)[axis]);
  return dims;
}

// How many steps lie in [first, end).
ExprId steps_between(ExprId first, ExprId end, int64_t step, Sizes& sizes) {
  require(step != 0 && step != INT64_MIN);
  const ExprId distance = step > 0 ? sizes.subtract(end, first) : sizes.subtract(first, end);
  return sizes.ceil_divide(sizes.max(distance, sizes.of(0)), sizes.of(std::abs(step)));
}

Dims range(const NodeView& node) {
  return {steps_between(node.scalar(0), node.scalar(1), node.integer(node.scalar(2)), node.sizes)};
}

Dims pad(const NodeView& node) {
  Dims dims = node.dims(0);
  const Dims pads = known(node.list("pads", 1));
  require(!node.has_input(3) && pads.size() == 2 * dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    dims[axis] = node.sizes.add(dims[axis], node.sizes.add(pads[axis], pads[dims.size() + axis]));
  }
  return dims;
}

// A slice's bound on an axis of this size, which counts from the end if negative, within [lowest, highest].
ExprId clamped(ExprId bound, ExprId size, ExprId lowest, ExprId highest, Sizes& sizes) {
  const std::optional<int64_t> value = sizes.integer(bound);
  const bool is_past_any_end = value >= INT_MAX && (value >= INT64_MAX / 2 || !sizes.integer(size));
  if (is_past_any_end) return highest;
  if (value && *value <= INT64_MIN / 2) return lowest;
  if (value && *value < 0) return sizes.max(sizes.add(size, bound), lowest);
  if (bound == lowest) return lowest;
  return sizes.is_never_negative(bound) ? sizes.min(bound, highest) : ExprId();
}

}  // namespace

std::vector<SlicedAxis> sliced_axes(const NodeView& slice) {
  Sizes& sizes = slice.sizes;
  const Dims starts = known(slice.list("starts", 1));
  const Dims ends = known(slice.list("ends", 2));
  const std::optional<Dims> axes = slice.list("axes", 3);
  const Dims steps = slice.list("steps", 4).value_or(Dims(starts.size(), sizes.of(1)));
  require(ends.size() == starts.size() && steps.size() == starts.size() && (!axes || axes->size() == starts.size()));
  std::vector<SlicedAxis> sliced;
  for (size_t at = 0; at < starts.size(); ++at) {
    const size_t axis = axis_within(axes ? slice.integer((*axes)[at]) : static_cast<int64_t>(at), slice.dims(0).size());
    const ExprId size = slice.dims(0)[axis];
    const int64_t step = slice.integer(steps[at]);
    const ExprId highest = step > 0 ? size : sizes.subtract(size, sizes.of(1));
    const ExprId first = clamped(starts[at], size, sizes.of(0), highest, sizes);
    const ExprId end = clamped(ends[at], size, sizes.of(step > 0 ? 0 : -1), highest, sizes);
    sliced.push_back({axis, first, steps_between(first, end, step, sizes), step});
  }
  return sliced;
}

int32_t result_element_type(const NodeView& node, size_t output) {
  using Tensor = onnx::TensorProto;
  constexpr size_t kOutputZeroPoint = 7;
  const std::string_view op = node.proto.op_type();
  if (op == "Equal" || op.starts_with("Greater") || op.starts_with("Less")) return Tensor::BOOL;
  if (op == "MaxPool" && output == 1) return Tensor::INT64;
  if (op == "ConvInteger") return Tensor::INT32;
  if (op == "QLinearConv") return node.input(kOutputZeroPoint).element_type;
  if (op != "ConstantOfShape") return node.input(op == "Where" ? 1 : 0).element_type;
  const onnx::AttributeProto* value = node.attribute("value");
  return value != nullptr ? value->t().data_type() : Tensor::FLOAT;
}

Rule dims_rule(std::string_view op) {
  // clang-format off
  static constexpr auto kElementwise = std::to_array<std::string_view>({
      "Add", "And", "BitShift", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor", "Div", "Equal", "Gelu", "Greater",
      "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Mean", "Min", "Mish", "Mod", "Mul", "Or", "Pow", "Sub", "Sum",
      "Where", "Xor"});
  static constexpr auto kRules = std::to_array<NamedRule>({
      {"Concat", concat}, {"ConstantOfShape", constant_of_shape}, {"Einsum", einsum}, {"Expand", expand},
      {"Flatten", flatten}, {"MatMul", matmul}, {"Pad", pad}, {"Range", range}, {"Reshape", reshape}, {"Slice", slice},
      {"Squeeze", squeeze}, {"Tile", tile}, {"Unsqueeze", unsqueeze}});
  // clang-format on
  if (std::ranges::binary_search(kElementwise, op)) return elementwise;
  if (op.starts_with("Reduce")) return reduce;
  const Rule rule = rule_named(kRules, op);
  return rule != nullptr ? rule : window_dims_rule(op);
}

}  // namespace fxfit::onnx_reader
