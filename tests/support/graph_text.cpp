#include "support/graph_text.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <stdexcept>
#include <string>

#include "fxfit/core/text.h"
#include "fxfit/model/graph_builder.h"

namespace fxfit::test {
namespace {

class TextReader {
 public:
  explicit TextReader(Graph& graph) : graph_(graph), body_(graph.main), builder_(graph) {}

  void read_line(std::string_view line) {
    rest_ = line;
    if (accept("weight ")) return read_weight();
    Node node;
    if (accept("return ")) {
      node = {.name = builder_.intern("output"), .kind = NodeKind::kOutput, .arguments = read_arguments("")};
    } else if (!rest_.empty()) {
      node = read_node();
    } else {
      return;
    }
    if (!accept("") || !rest_.empty()) throw std::invalid_argument("cannot read " + std::string(line));
    body_.nodes.add(node);
  }

 private:
  bool accept(std::string_view text) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  std::string word() {
    accept("");
    std::string found(rest_.substr(0, rest_.find_first_of(" ,:=()[]/@")));
    if (found.empty()) throw std::invalid_argument("expected a word at " + std::string(rest_));
    rest_.remove_prefix(found.size());
    return found;
  }

  static bool is_number(const std::string& text) { return std::isdigit(text[0]) != 0 || text[0] == '-'; }

  ValueId value(const std::string& name) {
    ValueId& id = values_[name];
    if (!id) id = graph_.values.add({.name = graph_.strings.add(name)});
    return id;
  }

  std::vector<ExprId> read_dimensions() {
    std::vector<ExprId> dimensions;
    if (rest_.starts_with(']')) return dimensions;
    do {
      const std::string size = word();
      dimensions.push_back(is_number(size) ? builder_.integer(std::stoll(size)) : builder_.symbol(size));
    } while (accept(","));
    return dimensions;
  }

  ValueId read_definition() {
    const std::map<std::string, std::string> dtypes{
        {"f32", "float32"}, {"f16", "float16"}, {"bf16", "bfloat16"}, {"i64", "int64"}};
    const ValueId id = value(word());
    accept(":");
    const std::string dtype = word();
    if (!accept("[")) {
      graph_.values[id].kind = dtype == "?" ? ValueKind::kUnknown : ValueKind::kScalar;
      return id;
    }
    const std::vector<ExprId> sizes = read_dimensions();
    const std::vector<ExprId> strides = accept("/") ? read_dimensions() : std::vector<ExprId>();
    accept("]");
    graph_.values[id].kind = ValueKind::kTensor;
    graph_.values[id].type =
        builder_.tensor_type(DType::from_name(dtypes.contains(dtype) ? dtypes.at(dtype) : dtype), sizes, strides);
    return id;
  }

  void read_weight() {
    Value& weight = graph_.values[read_definition()];
    weight.weight = graph_.weights.add({weight.name, weight.type});
  }

  Node read_node() {
    const size_t first = body_.results.size();
    do {
      body_.results.push_back(read_definition());
    } while (accept(","));
    Node node{.name = graph_.values[body_.results[first]].name, .results = {first, body_.results.size()}};
    if (!accept("=")) {
      node.kind = NodeKind::kPlaceholder;
      graph_.user_inputs.push_back(body_.results[first]);
      return node;
    }
    node.op = builder_.operator_named(word(), true);
    accept("(");
    node.arguments = read_arguments(")");
    if (accept("@")) node.call = read_stack();
    return node;
  }

  Range read_arguments(std::string_view closer) {
    const size_t first = body_.arguments.size();
    if (!closer.empty() && accept(closer)) return {first, first};
    do {
      read_argument();
    } while (accept(","));
    accept(closer);
    return {first, body_.arguments.size()};
  }

  void read_argument() {
    const size_t start = body_.arguments.size();
    if (accept("[")) {
      open_container(body_.arguments, ArgumentKind::kList);
      read_arguments("]");
      return close_container(body_.arguments, start);
    }
    const std::string text = word();
    if (accept("=")) {
      read_argument();
      body_.arguments[start].name = builder_.intern(text);
      body_.arguments[start].passing = Passing::kKeyword;
    } else if (text == "True" || text == "False") {
      body_.arguments.push_back(Argument::of_bool(text == "True"));
    } else if (text == "None") {
      body_.arguments.emplace_back();
    } else {
      body_.arguments.push_back(is_number(text) ? Argument::of_integer(std::stoll(text))
                                                : Argument::of_value(value(text)));
    }
  }

  CallId read_stack() {
    CallId call;
    do {
      const std::string key = word();
      const std::string path = key.substr(0, key.find('#'));
      accept(":");
      const std::string class_name = word();
      ModuleId& module = modules_[path];
      const std::string_view classes = class_name;
      if (!module) module = graph_.modules.add({graph_.strings.add(path), builder_.classes({&classes, 1})});
      CallId& known = calls_[{call, key}];
      if (!known) known = graph_.calls.add({module, call});
      call = known;
    } while (accept("/"));
    return call;
  }

  Graph& graph_;
  Body& body_;
  GraphBuilder builder_;
  std::string_view rest_;
  std::map<std::string, ValueId> values_;
  std::map<std::string, ModuleId> modules_;
  std::map<std::pair<CallId, std::string>, CallId> calls_;
};

}  // namespace

Graph graph_from_text(std::string_view text) {
  Graph graph;
  graph.format = GraphFormat::kExport;
  graph.locals = Locals::kOmitted;
  graph.keeps_weight_layouts = true;
  TextReader reader(graph);
  for (std::string_view line : split(text, '\n')) {
    for (std::string_view statement : split(line, ';')) reader.read_line(statement);
  }
  link_body(graph, graph.main);
  return graph;
}

ValueId value_named(const Graph& graph, std::string_view name) {
  for (ValueId id : graph.values.ids()) {
    if (graph.name_of(id) == name) return id;
  }
  throw std::invalid_argument("no value is named " + std::string(name));
}

}  // namespace fxfit::test
