#pragma once

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>

#include "read/onnx/shapes/types.h"

namespace fxfit::onnx_reader {

// Thrown by a rule that needs what is not known, or meets what is not valid. The node's results then stay unknown.
struct Undecided {};

inline void require(bool holds) {
  if (!holds) throw Undecided();
}

template <class T>
const T& known(const std::optional<T>& value) {
  if (!value) throw Undecided();
  return *value;
}

// A position from an axis that may count from the end.
inline size_t axis_within(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  require(axis >= -count && axis < count);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

// A node and what is known of its inputs, as the shape rules see it.
struct NodeView {
  const onnx::NodeProto& proto;
  std::span<const Facts* const> inputs;  // Null where one is omitted.
  int64_t opset;
  Sizes& sizes;

  [[nodiscard]] bool has_input(size_t at) const { return at < inputs.size() && inputs[at] != nullptr; }
  [[nodiscard]] const Facts& input(size_t at) const {
    require(has_input(at));
    return *inputs[at];
  }
  [[nodiscard]] const Dims& dims(size_t at) const { return known(input(at).dims); }
  // Of a scalar or a list.
  [[nodiscard]] const Dims& contents(size_t at) const {
    require(dims(at).size() <= 1);
    return known(input(at).contents);
  }
  [[nodiscard]] ExprId scalar(size_t at) const {
    require(contents(at).size() == 1);
    return contents(at)[0];
  }
  [[nodiscard]] int64_t integer(ExprId size) const { return known(sizes.integer(size)); }

  [[nodiscard]] const onnx::AttributeProto* attribute(std::string_view name) const {
    const auto found = std::find_if(proto.attribute().begin(), proto.attribute().end(),
                                    [&](const onnx::AttributeProto& given) { return given.name() == name; });
    return found != proto.attribute().end() ? &*found : nullptr;
  }
  [[nodiscard]] int64_t attribute_or(std::string_view name, int64_t otherwise) const {
    const onnx::AttributeProto* given = attribute(name);
    return given != nullptr ? given->i() : otherwise;
  }
  // A list of integers that older opsets give as an attribute, and newer ones as an input.
  [[nodiscard]] std::optional<Dims> list(std::string_view name, size_t input_position = SIZE_MAX) const {
    if (has_input(input_position)) return contents(input_position);
    const onnx::AttributeProto* given = attribute(name);
    if (given == nullptr) return std::nullopt;
    Dims items;
    for (int64_t item : given->ints()) items.push_back(sizes.of(item));
    return items;
  }
};

// libonnx gives up on a size once it takes arithmetic on a dim_param. These rules cover the operators that do such
// arithmetic, and those that exporters compute shapes with. Each throws Undecided.
using Rule = Dims (*)(const NodeView&);
struct NamedRule {
  std::string_view op;
  Rule rule;
};
inline Rule rule_named(std::span<const NamedRule> rules, std::string_view op) {
  const auto found = std::ranges::find(rules, op, &NamedRule::op);
  return found != rules.end() ? found->rule : nullptr;
}

// Null for an operator that has none. A dims rule holds for each of the operator's outputs.
Rule dims_rule(std::string_view op);
Rule window_dims_rule(std::string_view op);
Rule contents_rule(std::string_view op);
// Of an output of an operator that has a dims rule.
int32_t result_element_type(const NodeView& node, size_t output);

// Where a slice starts on an axis, and how many elements it takes.
struct SlicedAxis {
  size_t axis;
  ExprId first;
  ExprId count;
  int64_t step;
};
std::vector<SlicedAxis> sliced_axes(const NodeView& slice);

// The types of the outputs by libonnx's rule.
std::vector<Facts> infer_with_library(const NodeView& node);
// 0 for a domain that libonnx does not know. This does not load its schemas.
int64_t newest_library_opset(const std::string& domain);

}  // namespace fxfit::onnx_reader
