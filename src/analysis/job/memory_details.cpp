#include "analysis/job/memory_details.h"

#include <algorithm>

#include "fxfit/analysis/symbol_binding.h"

namespace fxfit {
namespace {

constexpr size_t kTensorsAtPeak = 5;

LiveTensor describe(const MemoryDetails& details, StorageId id) {
  const Graph& graph = details.graph;
  const Storage& storage = details.costs.memory().storages().all[id];
  LiveTensor tensor{.name = std::string(graph.name_of(storage.creator)),
                    .module = std::string(graph.path_of(storage.call)),
                    .bytes = storage.bytes};
  if (const TypeId type = graph.values[storage.creator].type) tensor.dtype = graph.types[type].dtype;
  if (const BoundTensor* bound = details.sizes.tensor(storage.creator)) tensor.shape = bound->sizes;
  return tensor;
}

// The causes of unknown sizes, by kind.
struct Gaps {
  std::vector<ExprId> dimensions;
  std::vector<std::string> unsized;
  std::vector<std::string> opaque;
};

Gaps find_gaps(const MemoryDetails& details) {
  const Graph& graph = details.graph;
  Gaps gaps;
  const auto add_tensor = [&](TypeId type, std::string_view name) {
    if (details.sizes.storage_bytes(type).known()) return;
    const size_t before = gaps.dimensions.size();
    if (type) {
      for (auto dimensions : {graph.sizes_of(type), graph.strides_of(type)}) {
        for (ExprId size : dimensions) {
          if (!details.sizes[size] && graph.expressions[size].op != ExprOp::kOpaque) gaps.dimensions.push_back(size);
        }
      }
    }
    if (gaps.dimensions.size() == before) gaps.unsized.emplace_back(name);
  };
  for (const Storage& storage : details.costs.memory().storages().all) {
    if (!storage.weight && !storage.bytes.known())
      add_tensor(graph.values[storage.creator].type, graph.name_of(storage.creator));
  }
  if (!details.costs.memory().weights().resident.known()) {
    for (const Weight& weight : graph.weights) add_tensor(weight.type, graph.strings[weight.name]);
  }
  for (const Node& node : graph.main.nodes) {
    if (hides_activations(graph, node))
      gaps.opaque.emplace_back(node.call ? graph.path_of(node.call) : graph.strings[node.name]);
  }
  return gaps;
}

}  // namespace

std::shared_ptr<const Peak> MemoryDetails::peak(const Profile& profile, std::span<const NodeId> nodes) const {
  if (nodes.empty()) return nullptr;
  const Node& node = graph.main.nodes[nodes[profile.peak_step]];
  Peak peak{.node = std::string(graph.strings[node.name]),
            .op = std::string(graph.name_of(node.op)),
            .module = std::string(graph.path_of(node.call)),
            .live_bytes = profile.steps[profile.peak_step].live,
            .workspace_bytes = profile.steps[profile.peak_step].workspace};
  std::vector<std::pair<int64_t, StorageId>> alive;  // Negated sizes, so that the largest sort first.
  for (const LiveRange& range : profile.liveness->ranges) {
    if (range.first > profile.peak_step || range.last < profile.peak_step) continue;
    alive.emplace_back(-costs.memory().storages().all[range.storage].bytes.at_least(), range.storage);
  }
  const auto shown = alive.begin() + static_cast<ptrdiff_t>(std::min(alive.size(), kTensorsAtPeak));
  std::partial_sort(alive.begin(), shown, alive.end());
  for (auto entry = alive.begin(); entry != shown; ++entry) peak.largest.push_back(describe(*this, entry->second));
  return std::make_shared<const Peak>(std::move(peak));
}

Timeline MemoryDetails::timeline(const Profile& profile, std::span<const NodeId> nodes) const {
  Timeline timeline;
  for (size_t step = 0; step < nodes.size(); ++step) {
    const Node& node = graph.main.nodes[nodes[step]];
    timeline.steps.push_back({.node = node.name,
                              .op = node.op ? graph.operators[node.op].name : StringId(),
                              .module = node.call ? graph.modules[graph.calls[node.call].module].path : StringId(),
                              .live_bytes = profile.steps[step].live,
                              .workspace_bytes = profile.steps[step].workspace});
  }
  for (const LiveRange& range : profile.liveness->ranges) {
    timeline.tensors.push_back({describe(*this, range.storage), range.first, range.last});
  }
  return timeline;
}

// Arithmetic on sizes touches no tensor, so there is nothing to model.
std::vector<std::string> MemoryDetails::unmodelled_ops() const {
  IdVector<OperatorId, bool> touches_tensors(graph.operators.size());
  const auto scan = [&](const Body& body) {
    for (const Node& node : body.nodes) {
      if (!node.op || costs.memory().traits()[node.op].is_modelled) continue;
      const auto note = [&](ValueId value) {
        if (graph.values[value].kind != ValueKind::kScalar) touches_tensors[node.op] = true;
      };
      if (graph.operators[node.op].has_schema) for_each_value(body.arguments_of(node), note);
      for (ValueId result : body.results_of(node)) note(result);
    }
  };
  scan(graph.main);
  for (const Body& body : graph.nested) scan(body);
  std::vector<std::string> names;
  for (OperatorId op : graph.operators.ids()) {
    if (touches_tensors[op]) names.emplace_back(graph.name_of(op));
  }
  std::sort(names.begin(), names.end());
  return names;
}

Findings MemoryDetails::unknowns(const SymbolValues& symbols) const {
  Gaps gaps = find_gaps(*this);
  Findings causes;
  std::vector<std::string> unbound;
  for (SymbolId symbol : symbols_in(graph.expressions, gaps.dimensions)) {
    if (!symbols.values[symbol]) unbound.push_back(graph.expressions.symbols[symbol].name);
  }
  if (!unbound.empty()) {
    causes.emplace_back(UnboundSymbols{std::move(unbound), graph.format});
  } else if (!gaps.dimensions.empty()) {
    causes.emplace_back(UnevaluatedSize());
  }
  if (!gaps.opaque.empty()) {
    causes.emplace_back(OpaqueModules{std::move(gaps.opaque)});
  } else if (!gaps.unsized.empty()) {
    causes.emplace_back(UnsizedValues{std::move(gaps.unsized), graph.format, graph.missing_sizes_advice});
  }
  if (costs.calibration() && causes.empty()) {
    if (const auto linears = costs.calibration()->unsized_linears(); !linears.empty()) {
      causes.emplace_back(UnsplitExperts{{linears.begin(), linears.end()}});
    } else if (!batch_input(graph)) {
      causes.emplace_back(NoBatchInput());
    }
  }
  return causes;
}

}  // namespace fxfit
