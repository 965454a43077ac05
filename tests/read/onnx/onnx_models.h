#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <onnx/defs/parser.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>

#include "read/onnx/onnx.h"

namespace fxfit::test {

// From a graph in ONNX's text syntax, which functions may follow.
inline onnx::ModelProto onnx_model(std::string_view text, int opset = 17) {
  const std::string whole = fmt::format("<ir_version: 8, opset_import: [\"\" : {}, \"local\" : 1]> {}", opset, text);
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, whole.c_str());
  if (!status.IsOK()) throw std::logic_error(status.ErrorMessage());
  return model;
}

// The syntax wants a type on each output. This leaves them all to inference.
inline onnx::ModelProto without_output_types(onnx::ModelProto model) {
  for (onnx::ValueInfoProto& output : *model.mutable_graph()->mutable_output()) output.clear_type();
  return model;
}

inline Graph graph_of(const onnx::ModelProto& model) { return read_onnx(model.SerializeAsString()); }

inline Graph inferred(std::string_view text, int opset = 17) {
  return graph_of(without_output_types(onnx_model(text, opset)));
}

using Bindings = std::map<std::string, int64_t>;

inline std::optional<int64_t> value_at(const Expressions& expressions, ExprId id, const Bindings& bindings) {
  const Expr& expr = expressions[id];
  if (expr.op == ExprOp::kInteger) return expr.integer;
  if (expr.op == ExprOp::kSymbol) return bindings.at(expressions.symbols[expr.symbol].name);
  std::optional<int64_t> result;
  for (ExprId operand : expressions.operands_of(id)) {
    const int64_t next = value_at(expressions, operand, bindings).value();
    const int64_t last = result.value_or(0);
    const std::map<ExprOp, int64_t> results = {{ExprOp::kAdd, last + next},
                                               {ExprOp::kMul, last * next},
                                               {ExprOp::kMin, std::min(last, next)},
                                               {ExprOp::kMax, std::max(last, next)},
                                               {ExprOp::kFloorDiv, next != 0 ? floor_div(last, next) : 0}};
    result = result ? results.at(expr.op) : next;
  }
  return result;
}

// "float32[2,?]", or "unknown".
inline std::string type_of(const Graph& graph, std::string_view name, const Bindings& bindings = {}) {
  for (ValueId id : graph.values.ids()) {
    if (graph.name_of(id) != name) continue;
    const TypeId type = graph.values[id].type;
    if (!type) return "unknown";
    std::vector<std::string> sizes;
    for (ExprId size : graph.sizes_of(type)) {
      const std::optional<int64_t> value = value_at(graph.expressions, size, bindings);
      sizes.push_back(value ? std::to_string(*value) : "?");
    }
    return fmt::format("{}[{}]", graph.types[type].dtype.name(), fmt::join(sizes, ","));
  }
  return "(no such value)";
}

}  // namespace fxfit::test
