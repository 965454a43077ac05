#include "read/onnx/shapes/control_flow.h"

#include "fxfit/core/limits.h"
#include "read/onnx/proto/wire.h"

namespace fxfit::onnx_reader {
namespace {

bool is_operator(const NodeView& node, std::string_view op) {
  return is_default_domain(node.proto.domain()) && node.proto.op_type() == op;
}

// A loop's operands and its body's inputs are some leading ones, the carried values, then any that are scanned.
struct LoopLayout {
  size_t first_input = 0;
  size_t first_output = 0;  // Of the body, whose outputs go on with those that are stacked.
  size_t carried = 0;
  ExprId runs = {};
};

std::optional<LoopLayout> layout_of(const NodeView& node) {
  constexpr int64_t kFirstUnbatchedScan = 9;
  if (is_operator(node, "Loop") && node.inputs.size() >= 2) {
    LoopLayout layout{.first_input = 2, .first_output = 1, .carried = node.inputs.size() - 2};
    const Dims trip_count = node.has_input(0) ? node.input(0).contents.value_or(Dims()) : Dims();
    const bool runs_to_end = !node.has_input(1) && trip_count.size() == 1;
    if (runs_to_end && node.sizes.is_never_negative(trip_count[0])) layout.runs = trip_count[0];
    return layout;
  }
  if (!is_operator(node, "Scan") || node.opset < kFirstUnbatchedScan) return std::nullopt;
  if (node.attribute("scan_input_axes") != nullptr || node.attribute("scan_output_axes") != nullptr)
    return std::nullopt;
  const auto scanned = static_cast<size_t>(node.attribute_or("num_scan_inputs", 0));
  if (scanned == 0 || scanned > node.inputs.size() || node.inputs.back() == nullptr) return std::nullopt;
  const Dims dims = node.inputs.back()->dims.value_or(Dims());
  return LoopLayout{.carried = node.inputs.size() - scanned, .runs = dims.empty() ? ExprId() : dims[0]};
}

// What holds whichever of the two a value turns out to be.
Facts common_to(const Facts& a, const Facts& b) {
  Facts common;
  if (a.element_type == b.element_type) common.element_type = a.element_type;
  if (!a.dims || !b.dims || a.dims->size() != b.dims->size()) return common;
  Dims& dims = common.dims.emplace(*a.dims);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != (*b.dims)[axis]) dims[axis] = {};
  }
  return common;
}

std::vector<Facts> loop_outputs(const LoopLayout& layout, const BodyFacts& body) {
  std::vector<Facts> outputs;
  for (size_t at = 0; layout.first_output + at < body.outputs.size(); ++at) {
    const Facts& last = body.outputs[layout.first_output + at];
    if (at < layout.carried) {
      const size_t input = layout.first_input + at;
      outputs.push_back(input < body.inputs.size() ? common_to(body.inputs[input], last) : Facts());
      continue;
    }
    Facts& stacked = outputs.emplace_back(Facts{.element_type = last.element_type});
    if (!last.dims || last.dims->size() == limits::kTensorRank) continue;
    Dims& dims = stacked.dims.emplace(*last.dims);
    dims.insert(dims.begin(), layout.runs);
  }
  return outputs;
}

}  // namespace

std::vector<Facts> first_body_inputs(const NodeView& node) {
  const std::optional<LoopLayout> layout = layout_of(node);
  if (!layout) return {};
  std::vector<Facts> inputs;
  if (layout->first_input > 0) inputs = {{onnx::TensorProto::INT64, Dims()}, {onnx::TensorProto::BOOL, Dims()}};
  for (size_t at = layout->first_input; at < node.inputs.size(); ++at) {
    Facts& input = inputs.emplace_back();
    if (!node.has_input(at)) continue;
    input = {node.input(at).element_type, node.input(at).dims};
    const bool is_scanned = at >= layout->first_input + layout->carried;
    if (is_scanned && input.dims && !input.dims->empty()) input.dims->erase(input.dims->begin());
  }
  return inputs;
}

bool keeps_carried_shapes(const NodeView& node, const BodyFacts& body) {
  const std::optional<LoopLayout> layout = layout_of(node);
  for (size_t at = 0; layout && at < layout->carried; ++at) {
    const size_t input = layout->first_input + at;
    const size_t output = layout->first_output + at;
    if (input >= body.inputs.size() || output >= body.outputs.size()) return false;
    if (common_to(body.inputs[input], body.outputs[output]).dims != body.inputs[input].dims) return false;
  }
  return true;
}

std::vector<Facts> control_flow_outputs(const NodeView& node, std::span<const BodyFacts> bodies) {
  if (const std::optional<LoopLayout> layout = layout_of(node); layout && bodies.size() == 1) {
    return loop_outputs(*layout, bodies[0]);
  }
  std::vector<Facts> outputs;
  if (!is_operator(node, "If") || bodies.size() != 2) return outputs;
  for (size_t at = 0; at < std::min(bodies[0].outputs.size(), bodies[1].outputs.size()); ++at) {
    outputs.push_back(common_to(bodies[0].outputs[at], bodies[1].outputs[at]));
  }
  return outputs;
}

}  // namespace fxfit::onnx_reader
