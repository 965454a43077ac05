#include "read/onnx/functions.h"

#include <algorithm>
#include <tuple>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"
#include "fxfit/model/graph_builder.h"
#include "read/onnx/proto/wire.h"

namespace fxfit::onnx_reader {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

// Functions that call each other can grow without bound. Each node counts for its bytes and a fixed overhead.
constexpr size_t kInlinedBytes = size_t{128} << 20;
constexpr size_t kNodeOverheadBytes = 256;

template <class Visit>
void for_each_graph(onnx::AttributeProto& attribute, Visit&& visit) {
  if (attribute.has_g()) visit(*attribute.mutable_g());
  for (onnx::GraphProto& graph : *attribute.mutable_graphs()) visit(graph);
}

template <class Message>
std::vector<Message> messages_numbered(const onnx::FunctionProto& function, int number) {
  std::vector<Message> messages;
  for (const std::string& bytes : fields_numbered(function, number)) {
    if (!messages.emplace_back().ParseFromString(bytes)) fail("function '{}' is damaged", excerpt(function.name()));
  }
  return messages;
}

struct Function {
  const onnx::FunctionProto* proto;
  std::vector<onnx::AttributeProto> defaults;
  std::vector<onnx::ValueInfoProto> value_info;
};

// Stops inlining at the limit.
class Budget {
 public:
  void spend(size_t bytes) {
    spent_ += bytes;
    if (spent_ > kInlinedBytes) fail("the model's functions expand to more than {} MiB of nodes", kInlinedBytes >> 20);
  }

 private:
  size_t spent_ = 0;
};

// Rewrites a copy of a function's nodes in the terms of one call.
class CallSite {
 public:
  CallSite(const Function& function, const onnx::NodeProto& call, size_t serial, Budget& budget)
      : suffix_(fmt::format("@{}", serial)), budget_(budget) {
    const onnx::FunctionProto& proto = *function.proto;
    if (call.input_size() > proto.input_size() || call.output_size() > proto.output_size()) {
      fail("node '{}': it has more inputs or outputs than function '{}'", excerpt(call.name()), excerpt(proto.name()));
    }
    for (int at = 0; at < proto.input_size(); ++at)
      names_[proto.input(at)] = at < call.input_size() ? call.input(at) : "";
    for (int at = 0; at < call.output_size(); ++at) {
      if (call.output(at).empty() || names_.try_emplace(proto.output(at), call.output(at)).second) continue;
      onnx::NodeProto& identity = *passed_through_.Add();
      identity.set_op_type("Identity");
      identity.add_input(names_[proto.output(at)]);
      identity.add_output(call.output(at));
    }
    for (const onnx::AttributeProto& attribute : function.defaults) attributes_[attribute.name()] = &attribute;
    for (const onnx::AttributeProto& attribute : call.attribute()) attributes_[attribute.name()] = &attribute;
  }

  // For each output that is also an input or an earlier output.
  [[nodiscard]] const Nodes& passed_through() const { return passed_through_; }

  void rename(std::string& name) const {
    if (name.empty()) return;
    const auto found = names_.find(name);
    name = found != names_.end() ? found->second : name + suffix_;
    budget_.spend(name.size());
  }

  void rewrite(onnx::NodeProto& node) const {
    budget_.spend(kNodeOverheadBytes);
    for (std::string& name : *node.mutable_input()) rename(name);
    for (std::string& name : *node.mutable_output()) rename(name);
    google::protobuf::RepeatedPtrField<onnx::AttributeProto> written;
    written.Swap(node.mutable_attribute());
    for (onnx::AttributeProto& attribute : written) {
      if (attribute.ref_attr_name().empty()) {
        for_each_graph(attribute, [&](onnx::GraphProto& graph) { rewrite(graph); });
        *node.add_attribute() = std::move(attribute);
      } else if (const auto given = attributes_.find(attribute.ref_attr_name()); given != attributes_.end()) {
        budget_.spend(given->second->ByteSizeLong());
        (*node.add_attribute() = *given->second).set_name(attribute.name());
      }
    }
  }

 private:
  void rewrite(onnx::GraphProto& graph) const {
    for (auto* values : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
      for (onnx::ValueInfoProto& value : *values) rename(*value.mutable_name());
    }
    for (onnx::TensorProto& weight : *graph.mutable_initializer()) rename(*weight.mutable_name());
    for (auto& weight : *graph.mutable_sparse_initializer()) rename(*weight.mutable_values()->mutable_name());
    for (onnx::NodeProto& node : *graph.mutable_node()) rewrite(node);
  }

  std::string suffix_;
  Budget& budget_;
  TextMap<std::string> names_;
  TextMap<const onnx::AttributeProto*> attributes_;
  Nodes passed_through_;
};

// Replaces calls of the model's functions, at any depth.
class Inliner {
 public:
  explicit Inliner(const onnx::ModelProto& model) {
    for (const onnx::FunctionProto& proto : model.functions()) {
      functions_[key_of(proto.domain(), proto.name(), fields_numbered(proto, kFunctionOverload))] = {
          &proto, messages_numbered<onnx::AttributeProto>(proto, kFunctionDefaults),
          messages_numbered<onnx::ValueInfoProto>(proto, kFunctionValueInfo)};
    }
  }

  void expand(onnx::GraphProto& graph, size_t depth) {
    Nodes written;
    written.Swap(graph.mutable_node());
    for (onnx::NodeProto& node : written) append(std::move(node), graph, depth);
  }

 private:
  using Key = std::tuple<std::string, std::string, std::string>;

  static Key key_of(const std::string& domain, const std::string& name, const std::vector<std::string>& overload) {
    return {is_default_domain(domain) ? "" : domain, name, overload.empty() ? "" : overload.back()};
  }

  void append(onnx::NodeProto node, onnx::GraphProto& graph, size_t depth) {
    if (depth > limits::kGraphNesting) {
      fail("node '{}': functions and graphs are nested more than {} deep, or a function calls itself",
           excerpt(node.name()), limits::kGraphNesting);
    }
    const auto found = functions_.find(key_of(node.domain(), node.op_type(), fields_numbered(node, kNodeOverload)));
    if (found != functions_.end()) return append_call(found->second, node, graph, depth);
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      for_each_graph(attribute, [&](onnx::GraphProto& inner) { expand(inner, depth + 1); });
    }
    *graph.add_node() = std::move(node);
  }

  // The nodes take the call's name and metadata, and with them its module.
  void append_call(const Function& function, const onnx::NodeProto& call, onnx::GraphProto& graph, size_t depth) {
    budget_.spend(function.proto->ByteSizeLong() + kNodeOverheadBytes);
    const CallSite site(function, call, ++calls_, budget_);
    const std::vector<std::string> metadata = fields_numbered(call, kNodeMetadata);
    for (onnx::ValueInfoProto value : function.value_info) {
      site.rename(*value.mutable_name());
      *graph.add_value_info() = std::move(value);
    }
    for (onnx::NodeProto node : function.proto->node()) {
      site.rewrite(node);
      node.set_name(fmt::format("{}:{}", call.name().empty() ? call.op_type() : call.name(), node.op_type()));
      budget_.spend(node.name().size());
      for (const std::string& entry : metadata) {
        budget_.spend(entry.size() + 1);
        append_field(node, kNodeMetadata, entry);
      }
      append(std::move(node), graph, depth + 1);
    }
    graph.mutable_node()->MergeFrom(site.passed_through());
  }

  absl::flat_hash_map<Key, Function> functions_;
  Budget budget_;
  size_t calls_ = 0;
};

}  // namespace

void inline_functions(onnx::ModelProto& model) {
  if (model.functions().empty()) return;
  Inliner(model).expand(*model.mutable_graph(), 0);
  for (const onnx::FunctionProto& function : model.functions()) {
    model.mutable_opset_import()->MergeFrom(function.opset_import());
  }
}

}  // namespace fxfit::onnx_reader
