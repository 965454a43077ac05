#pragma once

#include <fmt/format.h>

#include <random>
#include <string>
#include <vector>

#include "fxfit/analysis/graph_check.h"
#include "support/graph_text.h"

namespace fxfit::test {

using Names = std::vector<std::string>;

inline GraphResult check(Graph graph, const Settings& settings = {}) {
  GraphCheck check(std::move(graph), settings);
  check.partition();
  check.measure_memory();
  return check.take_result();
}

inline GraphResult check(std::string_view text, const Settings& settings = {}) {
  return check(graph_from_text(text), settings);
}

// The findings of one kind.
template <class Kind>
std::vector<Kind> found(const Findings& findings) {
  std::vector<Kind> all;
  for (const Finding& finding : findings) {
    if (const Kind* kind = finding_as<Kind>(finding)) all.push_back(*kind);
  }
  return all;
}

// Why the action was refused, if it was for a finding of this kind.
template <class Kind, class Action>
std::optional<Kind> refusal_from(Action&& action) {
  try {
    action();
  } catch (const Refusal& refusal) {
    if (const Kind* kind = finding_as<Kind>(refusal.finding())) return *kind;
  }
  return std::nullopt;
}

inline Names names(const GraphResult& result, Range list) {
  Names found;
  for (const auto name : result.names(list)) found.push_back(name_of(result.strings, name));
  return found;
}

// Gives a symbol the value that it had in the traced example.
inline Graph traced_at(Graph graph, std::string_view symbol, int64_t value) {
  for (Expr& expr : graph.expressions.nodes) {
    if (expr.op == ExprOp::kSymbol && graph.expressions.symbols[expr.symbol].name == symbol) expr.hint = value;
  }
  return graph;
}

// The same numbers with every standard library.
class Dice {
 public:
  explicit Dice(int seed) : engine_(static_cast<uint32_t>(seed)) {}

  int between(int low, int high) { return low + static_cast<int>(engine_() % static_cast<uint32_t>(high - low + 1)); }
  bool one_in(int count) { return between(1, count) == 1; }

 private:
  std::mt19937 engine_;
};

// A node of a random program. It has one result, which goes by its name.
struct RandomNode {
  std::string name;
  Names inputs;
  std::string storage;  // The node that created it.
  int64_t bytes = 0;    // Of that storage.
  bool is_input = false;
};

// Operators that allocate, view or write in place, in nested calls of modules of the classes Block and Other.
struct RandomProgram {
  std::vector<RandomNode> nodes;  // The last is the output.
  std::string text;

  explicit RandomProgram(Dice& dice) {
    for (int input = dice.between(1, 3); input > 0; --input) {
      const RandomNode& node = add({.bytes = int64_t{4} * dice.between(1, 50), .is_input = true});
      text += fmt::format("{}: f32[{}]\n", node.name, node.bytes / 4);
    }
    for (int left = dice.between(1, 40); left > 0; --left) add_operator(dice, left == 1);
    nodes.push_back({"output", {pick(dice).name, nodes.back().name}});
    text += fmt::format("return {}, {}", nodes.back().inputs[0], nodes.back().inputs[1]);
  }

 private:
  const RandomNode& pick(Dice& dice) const {
    const int last = static_cast<int>(nodes.size()) - 1;
    return nodes[static_cast<size_t>(dice.between(dice.one_in(3) ? 0 : std::max(last - 3, 0), last))];
  }

  const RandomNode& add(RandomNode node) {
    node.name = fmt::format("n{}", nodes.size());
    if (node.storage.empty()) node.storage = node.name;
    return nodes.emplace_back(std::move(node));
  }

  // The last node is always in a Block, so that there is a target.
  std::string next_stack(Dice& dice, bool is_last) {
    while (!stack_.empty() && dice.one_in(3)) stack_.pop_back();
    if (is_last || dice.one_in(2)) {
      stack_.push_back(fmt::format("m{}:{}", nodes.size(), is_last || dice.one_in(2) ? "Block" : "Other"));
    }
    std::string stack;
    for (const std::string& call : stack_) stack += (stack.empty() ? " @ " : "/") + call;
    return !is_last && dice.one_in(8) ? "" : stack;  // Export inserts nodes that have no stack.
  }

  void add_operator(Dice& dice, bool is_last) {
    const std::string stack = next_stack(dice, is_last);
    if (dice.one_in(3)) {
      const RandomNode source = pick(dice);
      const RandomNode& node = add({.inputs = {source.name}, .storage = source.storage, .bytes = source.bytes});
      text += fmt::format("{}: f32[1] = {}({}){}\n", node.name,
                          dice.one_in(2) ? "aten.slice.Tensor" : "aten.relu_.default", source.name, stack);
      return;
    }
    RandomNode node{.bytes = int64_t{4} * dice.between(1, 50)};
    std::string arguments = "0";
    for (int input = dice.between(0, 3); input > 0; --input)
      arguments += ", " + node.inputs.emplace_back(pick(dice).name);
    text += fmt::format("{}: f32[{}] = test.op.default([{}]){}\n", add(node).name, node.bytes / 4, arguments, stack);
  }

  Names stack_;
};

}  // namespace fxfit::test
