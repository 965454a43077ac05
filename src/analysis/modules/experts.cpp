#include "analysis/modules/experts.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <initializer_list>

#include "analysis/experts/fused_blocks.h"
#include "analysis/experts/gates.h"
#include "analysis/modules/call_spans.h"
#include "analysis/modules/weight_reads.h"
#include "analysis/patterns/module_finder.h"
#include "analysis/patterns/module_pattern.h"
#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "fxfit/model/graph_builder.h"

namespace fxfit {
namespace {

// Rewrites fused blocks as the nodes of `LinearExperts2D.forward`.
class ExpertSplitter {
 public:
  ExpertSplitter(Graph& graph, bool runs_on_all_tokens)
      : graph_(graph),
        runs_on_all_tokens_(runs_on_all_tokens),
        body_(graph.main),
        builder_(graph),
        expert_classes_(builder_.classes(std::array<std::string_view, 2>{kExpertClass, "Module"})),
        linear_classes_(builder_.classes(std::array<std::string_view, 2>{"Linear", "Module"})),
        linear_(builder_.operator_named("aten.linear.default", true)),
        activation_(builder_.operator_named("aten.silu.default", true)),
        multiply_(builder_.operator_named("aten.mul.Tensor", true)),
        join_(builder_.operator_named("aten.cat.default", true)),
        zeros_(builder_.operator_named("aten.zeros_like.default", true)),
        alias_(builder_.operator_named("aten.alias.default", true)),
        accumulate_(builder_.operator_named("aten.add_.Tensor", true)) {}

  void split(const std::vector<FusedBlock>& blocks, std::span<const std::string> targets) {
    const std::vector<Experts> experts = list_experts(blocks, targets);
    const IdVector<NodeId, Node> fused = std::exchange(body_.nodes, {});
    const size_t fused_values = graph_.values.size();
    IdVector<NodeId, NodeId> moved;
    const auto keep_until = [&](size_t end) {
      while (moved.size() < end) moved.add(body_.nodes.add(fused[NodeId(moved.size())]));
    };
    for (size_t index = 0; const FusedBlock& block : blocks) {
      keep_until(block.nodes.begin);
      add_block(block, experts[index++]);
      moved.resize(block.nodes.end, last_node());
    }
    keep_until(fused.size());
    for (size_t index = 0; index < fused_values; ++index) {
      if (NodeId& until = graph_.values[ValueId(index)].held_until) until = moved[until];
    }
    for (ValueId result : body_.results) graph_.values[result].producer = {};
    link_body(graph_, body_);
    drop_fused_weights(blocks);
  }

 private:
  struct Experts {
    std::string path;
    Range modules;  // Of the first: itself, and then its Linears.
    int64_t gate_tensors = 0;
    bool are_alike = true;
  };

  struct Types {
    TypeId wide;
    TypeId joined;
    TypeId gating;  // All that the gate holds beside its result.
    TypeId narrow;
    TypeId weighted;
    TypeId one_hot;
    TypeId matrix;
    TypeId down_matrix;
    std::vector<TypeId> other_slices;
  };

  std::vector<Experts> list_experts(const std::vector<FusedBlock>& blocks, std::span<const std::string> targets) {
    std::vector<Experts> all;
    absl::flat_hash_map<std::string, int> blocks_at;
    for (const FusedBlock& block : blocks) {
      const std::string path(block.call ? graph_.path_of(block.call) : "experts");
      all.push_back({path, add_modules(block, path), block.has_gate ? gate_tensors(graph_, block) : 0});
      ++blocks_at[path];
    }
    ModuleSet is_target(graph_.modules.size());
    const ModuleFinder finder(graph_);
    for (const std::string& pattern : targets) {
      for (const ModuleId module : finder.find(pattern)) is_target[module] = true;
    }
    for (size_t index = 0; Experts & experts : all) {
      const auto first = is_target.begin() + experts.modules.begin;
      const int64_t size = experts.modules.size();
      const int64_t count = blocks[index++].experts;
      // Where blocks have one path, ModuleTree must pair their modules and weights by name.
      experts.are_alike = count > 1 && blocks_at[experts.path] == 1 &&
                          (targets.empty() || std::equal(first + size, first + size * count, first));
    }
    return all;
  }

  // Returns those of the first expert.
  Range add_modules(const FusedBlock& block, const std::string& path) {
    constexpr std::array<std::string_view, 3> kLinears = {".gate_proj", ".up_proj", ".down_proj"};
    const auto linears = std::span(kLinears).subspan(block.has_gate ? 0 : 1);
    const size_t first = graph_.modules.size();
    std::string name;
    for (int64_t expert = 0; expert < block.experts; ++expert) {
      name.clear();
      absl::StrAppend(&name, path, ".", expert);
      graph_.modules.add({graph_.strings.add(name), expert_classes_});
      const size_t length = name.size();
      for (const std::string_view linear : linears) {
        name.resize(length);
        graph_.modules.add({graph_.strings.add(name.append(linear)), linear_classes_});
      }
    }
    return {first, first + 1 + linears.size()};
  }

  // Batch times sequence, since the block's nodes may see each token several times. A module that is given copies is
  // the exception: llm-compressor runs each of its experts on all of them.
  ExprId token_count(const FusedBlock& block) {
    std::span<const ExprId> sizes = graph_.sizes_of(graph_.values[block.hidden].type);
    sizes = sizes.first(sizes.size() - 1);
    if (const ValueId input = block.is_given_copies ? ValueId() : batch_input(graph_)) {
      const TypeId type = graph_.values[input].type;
      const bool is_text = graph_.sizes_of(type).size() == (graph_.types[type].dtype.is_floating() ? 3 : 2);
      if (is_text) sizes = graph_.sizes_of(type).first(2);
    }
    return sizes.empty() ? builder_.integer(1) : builder_.apply(ExprOp::kMul, sizes);
  }

  [[nodiscard]] NodeId last_node() const { return NodeId(body_.nodes.size() - 1); }

  Types types_of(const FusedBlock& block, int64_t gate_tensors) {
    const DType dtype = graph_.types[graph_.values[block.hidden].type].dtype;
    const ExprId tokens = token_count(block);
    const ExprId hidden_size = builder_.integer(block.hidden_size);
    const auto per_token = [&](DType of, int64_t width) {
      return builder_.tensor_type(of, std::array{tokens, builder_.integer(width)});
    };
    Types types{
        .wide = per_token(dtype, block.width),
        .joined = per_token(dtype, checked_mul(block.width, 2)),
        .gating = per_token(dtype, checked_mul(block.width, std::max<int64_t>(gate_tensors - 1, 1))),
        .narrow = per_token(dtype, block.hidden_size),
        .weighted = per_token(dtype, block.hidden_size),
        .matrix = builder_.tensor_type(block.weight_dtype, std::array{builder_.integer(block.width), hidden_size})};
    types.down_matrix =
        builder_.tensor_type(block.weight_dtype, std::array{hidden_size, builder_.integer(block.width)});
    for (ValueId routing : block.routing) {
      const TypeId type = graph_.values[routing].type;
      if (!type) continue;
      const DType routing_dtype = graph_.types[type].dtype;
      if (routing_dtype.name() == "float32") types.weighted = per_token(routing_dtype, block.hidden_size);
      if (routing_dtype.name() != "int64") continue;
      std::vector<ExprId> sizes(graph_.sizes_of(type).begin(), graph_.sizes_of(type).end());
      sizes.push_back(builder_.integer(block.experts));
      types.one_hot = builder_.tensor_type(routing_dtype, sizes);
    }
    for (ValueId weight : block.other_slices) {
      const TypeId type = graph_.values[weight].type;
      const std::vector<ExprId> sizes(graph_.sizes_of(type).begin() + 1, graph_.sizes_of(type).end());
      types.other_slices.push_back(builder_.tensor_type(graph_.types[type].dtype, sizes));
    }
    return types;
  }

  void add_block(const FusedBlock& block, const Experts& experts) {
    const std::string& path = experts.path;
    const Types types = types_of(block, experts.gate_tensors);
    const ValueId output = block.results.back();
    const TypeId output_type = graph_.values[output].type;

    std::vector<ValueId> results{add_value(graph_.strings.add(path + ".zeros"), output_type)};
    results.insert(results.end(), block.results.begin(), block.results.end() - 1);
    add_node(zeros_, block.call, {block.hidden}, results);
    const ValueId sum = results.front();
    std::vector<ValueId> kept = block.routing;
    if (types.one_hot) kept.push_back(compute(path + ".mask", zeros_, block.call, {block.hidden}, types.one_hot));
    const std::vector<ValueId> routing = kept;
    // Finding an expert's tokens takes five traced nodes, from `one_hot` to `where`. These aliases give the same depth,
    // which decides the order of the nodes where the experts are targets.
    constexpr int kStepsToIndices = 5;
    ValueId indices = sum;
    for (int step = 0; step < kStepsToIndices; ++step) {
      indices = compute(fmt::format("{}.indices_{}", path, step), alias_, block.call, {indices}, output_type);
    }
    ValueId selected;
    ValueId weighted;
    // A name keeps its tensor until the next expert's is made. In a repeat, that is the value's own producer.
    const auto rebind = [&](ValueId& name, ValueId value) {
      if (const ValueId held = repeat_ ? value : name) graph_.values[held].held_until = last_node();
      name = value;
    };
    if (experts.are_alike) begin_repeat(block.experts, experts.modules);
    for (int64_t expert = 0; expert < (repeat_ ? 1 : block.experts); ++expert) {
      const std::string name = fmt::format("{}.{}", path, expert);
      const ValueId tokens =
          runs_on_all_tokens_ ? block.hidden
                              : compute(name + ".tokens", multiply_, block.call, {block.hidden, indices}, types.narrow);
      ValueId contribution =
          add_expert(block, types, ModuleId(experts.modules.begin + expert * experts.modules.size()), tokens);
      if (block.is_given_copies) {
        kept.push_back(contribution);  // A view of each is kept, to be joined at the end.
      } else {
        // At worst, every token is routed to this expert.
        rebind(selected, runs_on_all_tokens_
                             ? compute(name + ".selected", multiply_, block.call, {contribution, indices}, types.narrow)
                             : contribution);
        rebind(weighted, compute(name + ".weighted", multiply_, block.call, {selected}, types.weighted));
        contribution = weighted;
      }
      const ValueId added = add_value(graph_.strings.add(name + ".sum"), output_type);
      add_node(accumulate_, block.call, {sum, contribution}, {&added, 1}, routing);
    }
    if (repeat_) end_repeat();
    // The experts add into `sum` in place, so in llm-compressor's trace the output depends on its first node alone.
    add_node(alias_, block.call, {sum}, {&output, 1}, block.is_given_copies ? kept : std::vector<ValueId>());
  }

  void begin_repeat(int64_t count, Range modules) {
    repeat_ = graph_.repeats.add({.nodes = {body_.nodes.size(), 0},
                                  .count = static_cast<uint32_t>(count),
                                  .modules = modules,
                                  .weights = {graph_.weights.size(), 0}});
  }

  void end_repeat() {
    Repeat& repeat = graph_.repeats[std::exchange(repeat_, {})];
    repeat.nodes = {repeat.nodes.begin, body_.nodes.size()};
    repeat.weights = {repeat.weights.begin, graph_.weights.size()};
    for (uint32_t copy = 1; copy < repeat.count; ++copy) {
      for (uint32_t first = repeat.modules.begin; first < repeat.modules.end; ++first) {
        graph_.modules[ModuleId(first + copy * repeat.modules.size())].original = ModuleId(first);
      }
      for (uint32_t first = repeat.weights.begin; first < repeat.weights.end; ++first) {
        graph_.weights[graph_.weights.add(graph_.weights[WeightId(first)])].copy = copy;
      }
    }
  }

  // `ExpertMLP.forward`.
  ValueId add_expert(const FusedBlock& block, const Types& types, ModuleId module, ValueId tokens) {
    const std::string name(graph_.path_of(module));
    const CallId expert = graph_.calls.add({module, block.call, repeat_});
    const auto project = [&](ValueId input, bool is_down = false) {
      ++module.index;
      const std::string path(graph_.path_of(module));
      const ValueId weight =
          add_weight(graph_.strings.add(path + ".weight"), is_down ? types.down_matrix : types.matrix);
      std::vector<ValueId> slices;
      if (is_down) {
        for (TypeId type : types.other_slices) slices.push_back(add_weight(graph_.strings.add(path + ".bias"), type));
      }
      const ValueId result = add_value(graph_.modules[module].path, is_down ? types.narrow : types.wide);
      add_node(linear_, graph_.calls.add({module, expert, repeat_}), {input, weight}, {&result, 1}, slices);
      return result;
    };
    ValueId inner = project(tokens);
    if (block.has_gate) inner = compute(name + ".cat", join_, expert, {inner, project(tokens)}, types.joined);
    ValueId activated = compute(name + ".act", activation_, expert, {inner}, types.gating);
    if (block.has_gate) activated = compute(name + ".mul", multiply_, expert, {activated, inner}, types.wide);
    return project(activated, true);
  }

  ValueId compute(const std::string& name, OperatorId op, CallId call, std::initializer_list<ValueId> inputs,
                  TypeId type) {
    const ValueId result = add_value(graph_.strings.add(name), type);
    add_node(op, call, inputs, {&result, 1});
    return result;
  }

  ValueId add_value(StringId name, TypeId type) {
    return graph_.values.add(
        {.name = name, .kind = type ? ValueKind::kTensor : ValueKind::kUnknown, .type = type, .repeat = repeat_});
  }

  ValueId add_weight(StringId name, TypeId type) {
    const ValueId value = add_value(name, type);
    graph_.values[value].weight = graph_.weights.add({name, type});
    return value;
  }

  void add_node(OperatorId op, CallId call, std::initializer_list<ValueId> inputs, std::span<const ValueId> results,
                std::span<const ValueId> more_inputs = {}) {
    const size_t first_argument = body_.arguments.size();
    for (ValueId input : inputs) body_.arguments.push_back(Argument::of_value(input));
    for (ValueId input : more_inputs) body_.arguments.push_back(Argument::of_value(input));
    body_.results.insert(body_.results.end(), results.begin(), results.end());
    body_.nodes.add({.name = graph_.values[results.front()].name,
                     .op = op,
                     .call = call,
                     .arguments = {first_argument, body_.arguments.size()},
                     .results = {body_.results.size() - results.size(), body_.results.size()},
                     .repeat = repeat_});
  }

  // Their slices now hold their bytes, so they must not count again as unread.
  void drop_fused_weights(const std::vector<FusedBlock>& blocks) {
    IdVector<WeightId, bool> is_read(graph_.weights.size());
    for (const Node& node : body_.nodes) {
      for_each_weight_read(graph_, body_, node, [&](WeightId weight) { is_read[graph_.owner_of(weight)] = true; });
    }
    const TypeId empty = builder_.tensor_type(DType::from_name("uint8"), std::array{builder_.integer(0)});
    for (const FusedBlock& block : blocks) {
      for (const std::vector<ValueId>* values : {&block.matrices, &block.other_slices}) {
        for (ValueId value : *values) {
          const WeightId weight = graph_.values[value].weight;
          if (!is_read[weight]) graph_.weights[weight].type = empty;
        }
      }
    }
  }

  Graph& graph_;
  bool runs_on_all_tokens_;
  Body& body_;
  GraphBuilder builder_;
  Range expert_classes_;
  Range linear_classes_;
  OperatorId linear_;
  OperatorId activation_;
  OperatorId multiply_;
  OperatorId join_;
  OperatorId zeros_;
  OperatorId alias_;
  OperatorId accumulate_;
  RepeatId repeat_;  // The one that is being written.
};

}  // namespace

std::vector<SplitBlock> split_experts(Graph& graph, bool runs_on_all_tokens, std::span<const std::string> targets) {
  const std::vector<FusedBlock> blocks = find_fused_blocks(graph);
  std::vector<SplitBlock> split;
  int64_t experts = 0;
  for (const FusedBlock& block : blocks) {
    experts = checked_add(experts, block.experts);
    const std::span<const StringId> classes =
        block.call ? graph.classes_of(graph.calls[block.call].module) : std::span<const StringId>();
    const Bytes matrix = block.weight_dtype.bytes_for(checked_mul(block.hidden_size, block.width));
    split.push_back(
        {classes.empty() ? StringId() : classes.front(), matrix * block.experts * (block.has_gate ? 3 : 2)});
  }
  if (experts > int64_t{limits::kExperts}) fail("it has {} experts, past the limit of {}", experts, limits::kExperts);
  if (!blocks.empty()) ExpertSplitter(graph, runs_on_all_tokens).split(blocks, targets);
  return split;
}

}  // namespace fxfit
