#include "analysis/modules/experts.h"

#include <array>
#include <initializer_list>

#include "analysis/job/cost_model.h"
#include "analysis/modules/fused_blocks.h"
#include "analysis/modules/weight_reads.h"
#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "fxfit/model/graph_builder.h"

namespace fxfit {
namespace {

class ExpertSplitter {
 public:
  explicit ExpertSplitter(Graph& graph)
      : graph_(graph),
        body_(graph.main),
        builder_(graph),
        expert_classes_(builder_.classes(std::array<std::string_view, 2>{kExpertClass, "Module"})),
        linear_classes_(builder_.classes(std::array<std::string_view, 2>{"Linear", "Module"})),
        linear_(builder_.operator_named("aten.linear.default", true)),
        activation_(builder_.operator_named("aten.silu.default", true)),
        multiply_(builder_.operator_named("aten.mul.Tensor", true)),
        zeros_(builder_.operator_named("aten.zeros_like.default", true)),
        accumulate_(builder_.operator_named("aten.add_.Tensor", true)) {}

  void split(const std::vector<FusedBlock>& blocks) {
    const IdVector<NodeId, Node> fused = std::exchange(body_.nodes, {});
    uint32_t next = 0;
    const auto keep_until = [&](size_t end) {
      for (; next < end; ++next) body_.nodes.add(fused[NodeId(next)]);
    };
    for (const FusedBlock& block : blocks) {
      keep_until(block.nodes.begin);
      add_block(block);
      next = block.nodes.end;
    }
    keep_until(fused.size());
    for (ValueId result : body_.results) graph_.values[result].producer = {};
    link_body(graph_, body_);
    drop_fused_weights(blocks);
  }

 private:
  struct Types {
    TypeId wide;
    TypeId narrow;
    TypeId matrix;
    std::vector<TypeId> other_slices;
  };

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

  Types types_of(const FusedBlock& block) {
    const DType dtype = graph_.types[graph_.values[block.hidden].type].dtype;
    const ExprId tokens = token_count(block);
    const ExprId hidden_size = builder_.integer(block.hidden_size);
    const ExprId width = builder_.integer(block.width);
    Types types{.wide = builder_.tensor_type(dtype, std::array{tokens, width}),
                .narrow = builder_.tensor_type(dtype, std::array{tokens, hidden_size}),
                .matrix = builder_.tensor_type(block.weight_dtype, std::array{width, hidden_size})};
    for (ValueId weight : block.other_slices) {
      const TypeId type = graph_.values[weight].type;
      const std::vector<ExprId> sizes(graph_.sizes_of(type).begin() + 1, graph_.sizes_of(type).end());
      types.other_slices.push_back(builder_.tensor_type(graph_.types[type].dtype, sizes));
    }
    return types;
  }

  void add_block(const FusedBlock& block) {
    const std::string path(block.call ? graph_.path_of(block.call) : "experts");
    const Types types = types_of(block);
    const ValueId output = block.results.back();
    const TypeId output_type = graph_.values[output].type;

    std::vector<ValueId> results{add_value(graph_.strings.add(path + ".zeros"), output_type)};
    results.insert(results.end(), block.results.begin(), block.results.end() - 1);
    add_node(zeros_, block.call, {block.hidden}, results);
    ValueId sum = results.front();
    std::vector<ValueId> kept = block.routing;
    for (int64_t expert = 0; expert < block.experts; ++expert) {
      const std::string name = fmt::format("{}.{}", path, expert);
      const ValueId contribution = add_expert(block, types, name);
      const bool is_last = expert + 1 == block.experts;
      const ValueId next = is_last ? output : add_value(graph_.strings.add(name + ".sum"), output_type);
      add_node(accumulate_, block.call, {sum, contribution}, {&next, 1}, is_last ? kept : block.routing);
      if (block.is_given_copies) kept.push_back(contribution);  // A view of each is kept, to be joined at the end.
      sum = next;
    }
  }

  ValueId add_expert(const FusedBlock& block, const Types& types, const std::string& name) {
    const CallId expert = add_call(graph_.strings.add(name), expert_classes_, block.call);
    const auto project = [&](const char* projection, ValueId input, TypeId type, std::span<const TypeId> extras = {}) {
      const StringId path = graph_.strings.add(name + projection);
      std::vector<ValueId> slices;
      for (TypeId extra : extras) slices.push_back(add_weight(path, extra));
      const ValueId result = add_value(path, type);
      add_node(linear_, add_call(path, linear_classes_, expert), {input, add_weight(path, types.matrix)}, {&result, 1},
               slices);
      return result;
    };
    const auto compute = [&](const char* step, OperatorId op, std::initializer_list<ValueId> inputs) {
      const ValueId result = add_value(graph_.strings.add(name + step), types.wide);
      add_node(op, expert, inputs, {&result, 1});
      return result;
    };
    ValueId inner =
        compute(".act", activation_, {project(block.has_gate ? ".gate_proj" : ".up_proj", block.hidden, types.wide)});
    if (block.has_gate) inner = compute(".mul", multiply_, {inner, project(".up_proj", block.hidden, types.wide)});
    return project(".down_proj", inner, types.narrow, types.other_slices);
  }

  CallId add_call(StringId path, Range classes, CallId parent) {
    return graph_.calls.add({graph_.modules.add({path, classes}), parent});
  }

  ValueId add_value(StringId name, TypeId type) {
    return graph_.values.add({.name = name, .kind = type ? ValueKind::kTensor : ValueKind::kUnknown, .type = type});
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
                     .results = {body_.results.size() - results.size(), body_.results.size()}});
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
  Body& body_;
  GraphBuilder builder_;
  Range expert_classes_;
  Range linear_classes_;
  OperatorId linear_;
  OperatorId activation_;
  OperatorId multiply_;
  OperatorId zeros_;
  OperatorId accumulate_;
};

}  // namespace

void split_experts(Graph& graph) {
  const std::vector<FusedBlock> blocks = find_fused_blocks(graph);
  if (blocks.empty()) return;
  int64_t experts = 0;
  for (const FusedBlock& block : blocks) experts = checked_add(experts, block.experts);
  if (experts > int64_t{limits::kExperts}) fail("it has {} experts, past the limit of {}", experts, limits::kExperts);
  ExpertSplitter(graph).split(blocks);
}

}  // namespace fxfit
