#include "read/onnx/shapes/inference.h"

#include <fmt/core.h>

#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"
#include "read/onnx/proto/wire.h"

namespace fxfit::onnx_reader {
namespace {

std::string domain_key(const std::string& domain) { return is_default_domain(domain) ? "" : domain; }

template <class Action>
void attempt(Action&& action) {
  try {
    action();
  } catch (const Undecided&) {
    return;  // What it was to find stays unknown.
  }
}

// An invalid node can give an impossible shape, which is no better than none.
void accept(Facts inferred, Facts& output, const Sizes& sizes) {
  const auto is_negative = [&](ExprId size) { return sizes.integer(size).value_or(0) < 0; };
  if (inferred.dims &&
      (inferred.dims->size() > limits::kTensorRank || std::ranges::any_of(*inferred.dims, is_negative))) {
    inferred.dims.reset();
  }
  output.fill_from(inferred);
}

void infer_types(const NodeView& node, std::span<Facts> outputs) {
  const Rule rule = is_default_domain(node.proto.domain()) ? dims_rule(node.proto.op_type()) : nullptr;
  attempt([&] {
    if (rule == nullptr) {
      std::vector<Facts> inferred = infer_with_library(node);
      for (size_t at = 0; at < outputs.size(); ++at) accept(std::move(inferred[at]), outputs[at], node.sizes);
      return;
    }
    for (size_t at = 0; at < outputs.size(); ++at) outputs[at].fill_from({result_element_type(node, at)});
    const Facts inferred{.dims = rule(node)};
    for (Facts& output : outputs) accept(inferred, output, node.sizes);
  });
}

// Above its newest opset the library applies older rules, which can be wrong without a sign. But PyTorch leaves single
// sizes out of shapes that it does give, and those can be filled in where an operator's rule has not changed. A change
// that adds an input or an attribute fails the older schema, which leaves the ones named here.
bool may_fill_gaps(const NodeView& node, std::span<const Facts> outputs) {
  constexpr int64_t kNewestComparedOpset = 26;
  const std::string& op = node.proto.op_type();
  const auto is_declared = [](const Facts& facts) { return facts.element_type != onnx::TensorProto::UNDEFINED; };
  return is_default_domain(node.proto.domain()) && node.opset <= kNewestComparedOpset && op != "DFT" &&
         op != "GridSample" && std::ranges::all_of(outputs, is_declared);
}

void infer_contents(const NodeView& node, Facts& output) {
  using Tensor = onnx::TensorProto;
  const int32_t type = output.element_type;
  if (type != Tensor::INT64 && type != Tensor::INT32 && type != Tensor::BOOL) return;
  const Rule rule = contents_rule(node.proto.op_type());
  if (rule == nullptr || !output.dims || output.dims->size() > 2) return;
  const std::optional<int64_t> count = node.sizes.integer(node.sizes.product(*output.dims));
  if (!count || static_cast<size_t>(*count) > kLongestContents) return;
  attempt([&] {
    Dims contents = rule(node);
    if (contents.size() == static_cast<size_t>(*count)) output.contents = std::move(contents);
  });
}

std::string advice_for(const NodeView& node) {
  return fmt::format(
      "the shape of '{}', from {}, is not in the file and cannot be inferred here: add shapes with `pip install "
      "onnx-shape-inference && onnx-shape-inference MODEL.onnx -o shaped.onnx`, or by hand in the graph's value_info",
      excerpt(node.proto.output(0)), excerpt(node.proto.op_type()));
}

}  // namespace

Inference::Inference(const onnx::ModelProto& model, Sizes& sizes) : sizes_(sizes) {
  for (const auto& opset : model.opset_import()) {
    int64_t& version = opsets_[domain_key(opset.domain())];
    version = std::max(version, opset.version());
  }
  if (model.opset_import().empty()) opsets_[""] = 1;
}

NodeView Inference::view_of(const onnx::NodeProto& node, std::span<const Facts* const> inputs) const {
  const auto opset = opsets_.find(domain_key(node.domain()));
  return {node, inputs, opset != opsets_.end() ? opset->second : 0, sizes_};
}

void Inference::infer(const NodeView& node, std::span<Facts> outputs) {
  if (outputs.empty()) return;
  const bool is_standard = is_default_domain(node.proto.domain());
  if (is_standard && node.proto.op_type() == "Constant") {
    outputs[0].fill_from(facts_of_constant(node.proto, sizes_));
    return;
  }
  const auto is_sized = [&] {
    for (size_t at = 0; at < outputs.size(); ++at) {
      if (!outputs[at].is_complete() && !node.proto.output(static_cast<int>(at)).empty()) return false;
    }
    return true;
  };
  const int64_t newest = newest_library_opset(domain_key(node.proto.domain()));
  if (node.opset > 0 && (node.opset <= newest || may_fill_gaps(node, outputs))) {
    if (!is_sized()) infer_types(node, outputs);
    if (is_standard && outputs.size() == 1) infer_contents(node, outputs[0]);
  }
  if (advice_.empty() && !is_sized()) advice_ = advice_for(node);
}

}  // namespace fxfit::onnx_reader
