#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "fxfit/analysis/bound_sizes.h"
#include "fxfit/model/graph_builder.h"

namespace fxfit::test {

// Calls that feed nothing, for tests of how single arguments are spelled.
class LooseCalls {
 public:
  // An argument with all that it holds.
  struct Entries : std::vector<Argument> {
    Entries(Argument entry) : std::vector<Argument>{entry} {}
    Entries(int value) : Entries(Argument::of_integer(value)) {}
    Entries(bool value) : Entries(Argument::of_bool(value)) {}
    Entries(double value) : Entries(Argument::of_real(value)) {}
  };

  static constexpr Argument kNone = {};

  Graph graph;
  GraphBuilder builder{graph};

  Argument value(Value value) { return Argument::of_value(graph.values.add(value)); }

  Argument symbolic_tensor(const std::vector<ExprId>& sizes, const std::vector<ExprId>& strides = {},
                           std::string_view dtype = "float32") {
    return value({.kind = ValueKind::kTensor, .type = builder.tensor_type(DType::from_name(dtype), sizes, strides)});
  }

  Argument tensor(const std::vector<int64_t>& sizes, const std::vector<int64_t>& strides = {},
                  std::string_view dtype = "float32") {
    return symbolic_tensor(integers(sizes), integers(strides), dtype);
  }

  Argument text(std::string_view text) { return Argument::of_text(builder.intern(text)); }

  static Entries list(std::initializer_list<Entries> items, ArgumentKind kind = ArgumentKind::kList) {
    Entries list(Argument{.kind = kind});
    for (const Entries& item : items) list.insert(list.end(), item.begin(), item.end());
    close_container(list, 0);
    return list;
  }

  Entries named(std::string_view name, Entries argument, Passing passing = Passing::kKeyword) {
    argument[0].name = builder.intern(name);
    argument[0].passing = passing;
    return argument;
  }

  // An argument with no name is positional.
  Node& call(std::string_view op, const std::vector<Entries>& arguments) {
    std::vector<Argument>& flat = graph.main.arguments;
    const size_t first = flat.size();
    for (Entries argument : arguments) {
      if (!argument[0].name) argument[0].passing = Passing::kPositional;
      flat.insert(flat.end(), argument.begin(), argument.end());
    }
    const bool has_schema = !op.starts_with("higher_order.");
    graph.main.nodes.add({.op = builder.operator_named(op, has_schema), .arguments = {first, flat.size()}});
    return graph.main.nodes.back();
  }

  // Symbols take the values in order, and any beyond those stay unknown.
  [[nodiscard]] BoundSizes bind(std::initializer_list<int64_t> values = {}) const {
    SymbolValues symbols;
    for (int64_t value : values) symbols.values.add(value);
    symbols.values.resize(graph.expressions.symbols.size());
    symbols.is_traced.resize(graph.expressions.symbols.size());
    return {graph, symbols};
  }

 private:
  std::vector<ExprId> integers(const std::vector<int64_t>& values) {
    std::vector<ExprId> expressions;
    expressions.reserve(values.size());
    for (int64_t value : values) expressions.push_back(builder.integer(value));
    return expressions;
  }
};

}  // namespace fxfit::test
