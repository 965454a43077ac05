#include <absl/strings/numbers.h>
#include <onnx/defs/schema.h>
#include <onnx/defs/shape_inference.h>

#include "read/onnx/proto/wire.h"
#include "read/onnx/shapes/node.h"

// libonnx's rule for one operator. It is called node by node, rather than through InferShapes, because it trusts its
// input: each node is checked here first.
namespace fxfit::onnx_reader {
namespace {

// A symbolic size passes through the library as a dim_param that holds its id.
onnx::TypeProto type_of(const Facts& facts, const Sizes& sizes) {
  onnx::TypeProto type;
  type.mutable_tensor_type()->set_elem_type(facts.element_type);
  onnx::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
  for (ExprId size : known(facts.dims)) {
    onnx::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (const std::optional<int64_t> value = sizes.integer(size)) {
      dim.set_dim_value(*value);
    } else if (size) {
      dim.set_dim_param(std::to_string(size.index));
    }
  }
  return type;
}

Facts facts_of(const onnx::TypeProto& type, Sizes& sizes) {
  Facts facts{.element_type = type.tensor_type().elem_type()};
  if (!type.tensor_type().has_shape()) return facts;
  Dims& dims = facts.dims.emplace();
  for (const auto& dim : type.tensor_type().shape().dim()) {
    ExprId passed;
    if (!absl::SimpleAtoi(dim.dim_param(), &passed.index)) passed = {};
    dims.push_back(dim.has_dim_value() ? sizes.of(dim.dim_value()) : passed);
  }
  return facts;
}

std::optional<onnx::TensorProto> constant_of(const Facts& facts, const Sizes& sizes) {
  if (!facts.contents && !facts.reals) return std::nullopt;
  onnx::TensorProto tensor;
  tensor.set_data_type(facts.element_type);
  for (ExprId size : known(facts.dims)) tensor.add_dims(known(sizes.integer(size)));
  for (float real : facts.reals.value_or(std::vector<float>())) tensor.add_float_data(real);
  for (ExprId element : facts.contents.value_or(Dims())) {
    const std::optional<int64_t> value = sizes.integer(element);
    if (!value) return std::nullopt;
    if (facts.element_type == onnx::TensorProto::INT64) {
      tensor.add_int64_data(*value);
    } else {
      tensor.add_int32_data(static_cast<int32_t>(*value));
    }
  }
  return tensor;
}

// Shows one node to libonnx's rule, and takes its results.
class Context : public onnx::InferenceContext {
 public:
  explicit Context(const NodeView& node)
      : node_(node),
        types_(node.inputs.size()),
        constants_(node.inputs.size()),
        outputs_(static_cast<size_t>(node.proto.output_size())) {
    while (!types_.empty() && !node.has_input(types_.size() - 1)) types_.pop_back();
    for (size_t at = 0; at < types_.size(); ++at) {
      if (!node.has_input(at)) continue;
      require(node.input(at).element_type != onnx::TensorProto::UNDEFINED);
      types_[at] = type_of(node.input(at), node.sizes);
      constants_[at] = constant_of(node.input(at), node.sizes);
    }
  }

  [[nodiscard]] const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    return node_.attribute(name);
  }
  [[nodiscard]] size_t getNumInputs() const override { return types_.size(); }
  [[nodiscard]] const onnx::TypeProto* getInputType(size_t at) const override { return pointer(types_.at(at)); }
  [[nodiscard]] const onnx::TensorProto* getInputData(size_t at) const override { return pointer(constants_.at(at)); }
  [[nodiscard]] const onnx::SparseTensorProto* getInputSparseData(size_t) const override { return nullptr; }
  [[nodiscard]] const onnx::TensorShapeProto* getSymbolicInput(size_t) const override { return nullptr; }
  [[nodiscard]] size_t getNumOutputs() const override { return outputs_.size(); }
  onnx::TypeProto* getOutputType(size_t at) override { return &outputs_.at(at); }
  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string&) override { throw Undecided(); }

 private:
  template <class T>
  static const T* pointer(const std::optional<T>& value) {
    return value ? &*value : nullptr;
  }

  const NodeView& node_;
  std::vector<std::optional<onnx::TypeProto>> types_;
  std::vector<std::optional<onnx::TensorProto>> constants_;
  std::vector<onnx::TypeProto> outputs_;
};

// The library reads out of bounds, divides by zero or loops for long on a node that breaks one of these.
void require_safe_attributes(const NodeView& node) {
  for (const onnx::AttributeProto& attribute : node.proto.attribute()) {
    const auto is_moderate = [](int64_t value) { return value >= INT32_MIN && value <= INT32_MAX; };
    require(!attribute.has_g() && is_moderate(attribute.i()) && std::ranges::all_of(attribute.ints(), is_moderate));
  }
  if (node.attribute("axis") != nullptr || node.proto.op_type() == "LayerNormalization") {
    axis_within(node.attribute_or("axis", -1), node.dims(0).size());
  }
  require(node.attribute_or("batch_dims", 0) >= 0);
}

void require_safe_inputs(const NodeView& node, const onnx::OpSchema& schema) {
  for (size_t at = 0; at < node.inputs.size(); ++at) {
    require(node.has_input(at) ||
            (at < schema.inputs().size() && schema.inputs()[at].GetOption() == onnx::OpSchema::Optional));
  }
  const std::string& op = node.proto.op_type();
  if (op == "Gemm") require(node.dims(0).size() == 2 && node.dims(1).size() == 2);
  if (op == "RNN" || op == "GRU" || op == "LSTM") require(node.dims(0).size() == 3);
  // In libonnx 1.12 the first two can crash in other ways, and the last is wrong.
  require(op != "MaxUnpool" && op != "SplitToSequence" && op != "STFT");
}

}  // namespace

// libonnx fills its tables on first use, behind guards that ThreadSanitizer cannot see. The statics here it can.
std::vector<Facts> infer_with_library(const NodeView& node) {
  [[maybe_unused]] static const onnx::OpSchema* const first_use = onnx::OpSchemaRegistry::Schema("Identity");
  const std::string domain = is_default_domain(node.proto.domain()) ? "" : node.proto.domain();
  const onnx::OpSchema* schema =
      onnx::OpSchemaRegistry::Schema(node.proto.op_type(), static_cast<int>(node.opset), domain);
  require(schema != nullptr && schema->has_type_and_shape_inference_function());
  require_safe_attributes(node);
  require_safe_inputs(node, *schema);
  Context context(node);
  try {
    schema->Verify(node.proto);
    schema->GetTypeAndShapeInferenceFunction()(context);
  } catch (const std::exception&) {
    throw Undecided();
  }
  std::vector<Facts> outputs;
  outputs.reserve(context.getNumOutputs());
  for (size_t at = 0; at < context.getNumOutputs(); ++at) {
    outputs.push_back(facts_of(*context.getOutputType(at), node.sizes));
  }
  return outputs;
}

int64_t newest_library_opset(const std::string& domain) {
  static const auto& ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const auto found = ranges.find(domain);
  return found != ranges.end() ? found->second.second : 0;
}

}  // namespace fxfit::onnx_reader
