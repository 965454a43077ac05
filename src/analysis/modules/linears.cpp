#include "analysis/modules/linears.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "analysis/experts/fused_blocks.h"
#include "analysis/modules/experts.h"
#include "analysis/modules/targets.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

template <class Test>
bool any_class(const Graph& graph, ModuleId module, Test&& test) {
  return std::ranges::any_of(graph.classes_of(module), [&](StringId name) { return test(graph.strings[name]); });
}

bool is_product(std::string_view op) {
  constexpr std::array<std::string_view, 9> kProducts = {"aten.linear.", "aten.mm.",    "aten.bmm.",
                                                         "aten.matmul.", "aten.addmm.", "aten.baddbmm.",
                                                         "aten.einsum.", "onnx.MatMul", "onnx.Gemm"};
  return is_grouped_product(op) || std::ranges::any_of(kProducts, [&](auto name) { return op.starts_with(name); });
}

// Visits each product in every body, with the module that it runs in and its operands.
template <class Visit>
void for_each_product(const Graph& graph, Visit&& visit) {
  IdVector<OperatorId, bool> multiplies;
  for (const Operator& op : graph.operators) multiplies.add(is_product(graph.strings[op.name]));
  const auto scan = [&](const Body& body) {
    for (const Node& node : body.nodes) {
      if (!node.op || !multiplies[node.op]) continue;
      visit(node, node.call ? graph.calls[node.call].module : ModuleId(), body.arguments_of(node));
    }
  };
  scan(graph.main);
  for (const Body& body : graph.nested) scan(body);
}

}  // namespace

ModuleSet find_linears(const Graph& graph) {
  ModuleSet linears = match_modules(graph, "Linear");
  if (graph.records_base_classes) return linears;
  for (ModuleId id : graph.modules.ids()) {
    if (any_class(graph, id, [](std::string_view name) { return name.ends_with("Linear"); })) linears[id] = true;
  }
  // The older ONNX exporter records no classes. There, a Linear is a module that multiplies by a matrix of weights.
  for_each_product(graph, [&](const Node&, ModuleId module, std::span<const Argument> operands) {
    if (!module || !graph.classes_of(module).empty()) return;
    for_each_value(operands, [&](ValueId id) {
      const Value& value = graph.values[id];
      if (value.weight && value.type && graph.sizes_of(value.type).size() == 2) linears[module] = true;
    });
  });
  return linears;
}

std::vector<ModuleId> find_unsplit_experts(const Graph& graph, const ModuleSet& linears) {
  const WeightStacks stacks(graph);
  std::vector<ModuleId> modules;
  for_each_product(graph, [&](const Node& node, ModuleId module, std::span<const Argument> operands) {
    bool has_stack = is_grouped_product(graph.name_of(node.op));
    bool is_input = module && linears[module];  // A Linear may be given a 3-D weight, such as learned queries.
    for_each_value(operands, [&](ValueId value) { has_stack |= !std::exchange(is_input, false) && stacks[value]; });
    if (has_stack && (modules.empty() || modules.back() != module)) modules.push_back(module);
  });
  return modules;
}

bool cuts_open_fused_attention(const Graph& graph, const ModuleSet& targets) {
  const auto is_fused = [&](const Operator& op) {
    return graph.strings[op.name].find("scaled_dot_product") != std::string_view::npos;
  };
  if (std::ranges::none_of(graph.operators, is_fused)) return false;
  IdVector<CallId, bool> in_target(graph.calls.size());
  for (CallId id : graph.calls.ids()) {
    const auto [module, parent, repeat] = graph.calls[id];
    const bool is_hidden = parent && in_target[parent];
    if (targets[module] && parent && !is_hidden && is_attention_module(graph, graph.calls[parent].module)) return true;
    in_target[id] = is_hidden || targets[module];
  }
  return false;
}

bool is_attention_module(const Graph& graph, ModuleId module) {
  return any_class(graph, module,
                   [](std::string_view name) { return name.ends_with("Attention") || name.ends_with("Attn"); });
}

bool is_expert_module(const Graph& graph, ModuleId module) {
  const std::string_view path = graph.path_of(module);
  return is_numbered_child(path) &&
         (last_component(parent_path(path)).ends_with("experts") ||
          any_class(graph, module, [](std::string_view name) { return name == kExpertClass; }));
}

}  // namespace fxfit
