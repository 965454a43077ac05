#include "analysis/run/sized_model.h"

#include <algorithm>

#include "analysis/modules/linears.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

std::optional<int64_t> last_size(const Graph& graph, const BoundSizes& sizes, std::span<const ValueId> values) {
  const TypeId type = values.empty() ? TypeId() : graph.values[values.front()].type;
  return type && !graph.sizes_of(type).empty() ? sizes[graph.sizes_of(type).back()] : std::nullopt;
}

bool has_embedding_of_shape(const Graph& graph, const BoundSizes& sizes, const std::vector<int64_t>& shape) {
  return std::any_of(graph.main.nodes.begin(), graph.main.nodes.end(), [&](const Node& node) {
    if (!graph.name_of(node.op).starts_with("aten.embedding.") || node.arguments.empty()) return false;
    const ValueId table = OperatorCall::value_of(graph.main.arguments_of(node).data());
    return table && sizes.tensor(table) != nullptr && sizes.tensor(table)->sizes == shape;
  });
}

struct LinearShape {
  std::optional<int64_t> outputs;
  std::optional<int64_t> inputs;
};

// Where a weight may be turned round, the tensors around the call decide.
LinearShape linear_shape(const Model& model, const BoundSizes& sizes, ModuleId module) {
  const Graph& graph = model.graph();
  const WeightId id = model.tree().main_weight(module);
  const BoundTensor* weight = id ? sizes.tensor(graph.weights[id].type) : nullptr;
  LinearShape stored;
  if (weight != nullptr && weight->sizes.size() == 2) stored = {weight->sizes[0], weight->sizes[1]};
  const bool is_plain =
      stored.inputs && graph.keeps_weight_layouts && weight->dtype.is_floating() &&
      std::ranges::any_of(graph.classes_of(module), [&](StringId name) { return graph.strings[name] == "Linear"; });
  if (is_plain || !model.first_call(module)) return stored;
  const CallTensors tensors = model.calls().tensors(model.first_call(module));
  const LinearShape seen{last_size(graph, sizes, tensors.results), last_size(graph, sizes, tensors.inputs)};
  return seen.inputs && seen.outputs ? seen : stored;
}

// Mistaking another Linear for the head would understate memory, so where the file does not name it, it
// takes the usual name or the vocabulary's shape.
CallId find_output_head(const Model& model, const BoundSizes& sizes) {
  const Graph& graph = model.graph();
  for (size_t index = graph.main.nodes.size(); index-- > 0;) {
    for (CallId call : model.calls().starting_at(NodeId(index))) {
      const auto [module, parent, repeat] = graph.calls[call];
      if (!model.linears()[module]) continue;
      if (model.calls().tensors(call).is_nested || (parent && is_expert_module(graph, graph.calls[parent].module))) {
        return {};
      }
      if (graph.path_of(module) == graph.quirks.output_head) return call;
      if (last_component(graph.path_of(module)) == "lm_head") return call;
      const auto [outputs, inputs] = linear_shape(model, sizes, module);
      const bool widens = outputs && inputs && *outputs > *inputs;
      return widens && has_embedding_of_shape(graph, sizes, {*outputs, *inputs}) ? call : CallId();
    }
  }
  return {};
}

}  // namespace

SizedModel::SizedModel(const Model& of, const BoundSizes& at, const KernelChoice& kernels, bool without_logits)
    : model(of),
      graph(of.graph()),
      sizes(at),
      disables_head(without_logits),
      head(of.linears().empty() ? CallId() : find_output_head(of, at)),
      memory(graph, sizes, of.traits(), kernels, without_logits && head ? of.calls()[head] : CallSpan()),
      weights(total_weights(graph, sizes)),
      weight_of_(of.linears().size()) {}

std::vector<CacheBlock> SizedModel::cache_blocks() const {
  if (graph.kv_cache.empty()) return {};
  IdVector<ModuleId, NodeId> starts(graph.modules.size());
  for (CallId call : graph.calls.ids()) {
    NodeId& start = starts[graph.calls[call].module];
    if (!start) start = model.calls()[call].first;
  }
  std::vector<CacheBlock> blocks;
  for (const auto& [module, size] : graph.kv_cache) {
    const std::optional<int64_t> bytes = sizes[size];
    blocks.push_back(
        {module && starts[module] ? starts[module] : NodeId(0), bytes >= 0 ? Bytes(*bytes) : Bytes::unknown()});
  }
  std::ranges::stable_sort(blocks, {}, [](const CacheBlock& block) { return block.before.index; });
  return blocks;
}

const ModuleWeight* SizedModel::find_weight(ModuleId module) {
  if (const ModuleId original = graph.modules[module].original) return weight_of(original);
  const WeightId id = model.tree().main_weight(module);
  if (!id && !model.linears()[module]) return nullptr;
  ModuleWeight* weight = &module_weights_.emplace_back();
  const TypeId type = id ? graph.weights[id].type : TypeId();
  weight->dtype = type ? graph.types[type].dtype : DType::from_name("float32");
  if (model.linears()[module]) {
    const LinearShape shape = linear_shape(model, sizes, module);
    weight->rows = shape.outputs;
    weight->columns = shape.inputs;
  } else if (const BoundTensor* tensor = sizes.tensor(type)) {
    weight->rows = tensor->sizes.empty() ? 1 : tensor->sizes.front();
    weight->columns = tensor->elements / std::max<int64_t>(*weight->rows, 1);
  }
  return weight;
}

std::vector<LiveTensor> SizedModel::describe(const std::vector<TaggedBytes>& blocks) const {
  const Storages& storages = memory.storages();
  std::vector<LiveTensor> tensors;
  for (const TaggedBytes& block : blocks) {
    LiveTensor& tensor = tensors.emplace_back(LiveTensor{.bytes = block.bytes});
    TypeId type;
    if (block.tensor.index < storages.serials) {
      const auto [id, copy] = storages.find(block.tensor.index);
      const Storage& storage = storages.all[id];
      tensor.name = name_of(graph.strings, {graph.values[storage.creator].name, copy});
      tensor.module = path_of(graph, {storage.call, copy});
      type = graph.values[storage.creator].type;
    } else {
      const Weight& weight = graph.weights[WeightId(block.tensor.index - storages.serials)];
      tensor.name = name_of(graph.strings, {weight.name, weight.copy});
      tensor.module = parent_path(tensor.name);
      type = weight.type;
    }
    if (type) tensor.dtype = graph.types[type].dtype;
    if (const BoundTensor* bound = sizes.tensor(type)) tensor.shape = bound->sizes;
  }
  return tensors;
}

std::optional<int64_t> batch_size(const Graph& graph, const BoundSizes& sizes) {
  const ValueId input = batch_input(graph);
  if (!input) return std::nullopt;
  const std::optional<int64_t> batch = sizes[graph.sizes_of(graph.values[input].type).front()];
  return batch ? std::optional(std::max<int64_t>(*batch, 1)) : std::nullopt;
}

}  // namespace fxfit
