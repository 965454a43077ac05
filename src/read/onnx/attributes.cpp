#include "read/onnx/attributes.h"

#include <absl/strings/escaping.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "read/onnx/shapes/types.h"

namespace fxfit::onnx_reader {
namespace {

// Turns a node's attributes into arguments.
class AttributeWriter {
 public:
  AttributeWriter(std::span<const AttributeBody> bodies, GraphBuilder& builder, std::vector<Argument>& arguments)
      : builder_(builder), arguments_(arguments) {
    for (const AttributeBody& body : bodies) bodies_[body.proto] = body.id;
  }

  // By the fields that are set, since the oldest files do not give an attribute's type.
  void append(const onnx::AttributeProto& attribute) {
    using Type = onnx::AttributeProto;
    if (attribute.has_g()) return add(attribute.g());
    if (!attribute.graphs().empty()) return add_list(attribute.graphs());
    if (attribute.has_t()) return add(attribute.t());
    if (attribute.has_sparse_tensor()) return add_message("sparse tensor", attribute.sparse_tensor());
    if (attribute.has_tp()) return add_message("type", attribute.tp());
    if (attribute.has_i() || attribute.type() == Type::INT) return add(attribute.i());
    if (attribute.has_f() || attribute.type() == Type::FLOAT) return add(attribute.f());
    if (attribute.has_s() || attribute.type() == Type::STRING) return add(attribute.s());
    if (!attribute.floats().empty()) return add_list(attribute.floats());
    if (!attribute.strings().empty()) return add_list(attribute.strings());
    if (!attribute.tensors().empty()) return add_list(attribute.tensors());
    add_list(attribute.ints());
  }

 private:
  void add(int64_t value) { arguments_.push_back(Argument::of_integer(value)); }
  void add(float value) { arguments_.push_back(Argument::of_real(value)); }
  void add(const std::string& text) { arguments_.push_back(Argument::of_text(builder_.intern(text))); }
  void add(const onnx::GraphProto& graph) { arguments_.push_back(Argument::of_body(bodies_.at(&graph))); }
  void add(onnx::TensorProto tensor) {
    tensor.clear_name();
    add_message(fmt::format("{}[{}]", dtype_of(tensor.data_type()).name(), fmt::join(tensor.dims(), ", ")), tensor);
  }

  // The label is for people, and the bytes tell equal ones apart.
  void add_message(std::string_view label, const google::protobuf::MessageLite& message) {
    const std::string text = fmt::format("{} 0x{}", label, absl::BytesToHexString(message.SerializeAsString()));
    arguments_.push_back(Argument::of_constant(builder_.intern(text)));
  }

  template <class Items>
  void add_list(const Items& items) {
    const size_t opened = open_container(arguments_, ArgumentKind::kList);
    for (const auto& item : items) add(item);
    close_container(arguments_, opened);
  }

  absl::flat_hash_map<const onnx::GraphProto*, BodyId> bodies_;
  GraphBuilder& builder_;
  std::vector<Argument>& arguments_;
};

}  // namespace

void append_attributes(const onnx::NodeProto& node, std::span<const AttributeBody> bodies, GraphBuilder& builder,
                       std::vector<Argument>& arguments) {
  std::vector<const onnx::AttributeProto*> sorted;
  for (const onnx::AttributeProto& attribute : node.attribute()) sorted.push_back(&attribute);
  std::ranges::stable_sort(sorted, [](const auto* a, const auto* b) { return a->name() < b->name(); });
  AttributeWriter writer(bodies, builder, arguments);
  for (const onnx::AttributeProto* attribute : sorted) {
    const size_t first = arguments.size();
    writer.append(*attribute);
    arguments[first].passing = Passing::kKeyword;
    arguments[first].name = builder.intern(attribute->name());
  }
}

}  // namespace fxfit::onnx_reader
