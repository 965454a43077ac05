#include "analysis/modules/module_tree.h"

#include <absl/container/flat_hash_map.h>

#include <string_view>
#include <utility>

#include "analysis/modules/weight_reads.h"
#include "fxfit/core/text.h"

namespace fxfit {

ModuleTree::ModuleTree(const Graph& graph) : entries_(graph.modules.size()) {
  absl::flat_hash_map<std::string_view, ModuleId> by_path(graph.calls.size());
  for (ModuleId id : graph.modules.ids()) {
    if (!graph.modules[id].original) by_path.emplace(graph.path_of(id), id);
  }
  const auto holder_of = [&](std::string_view name) {
    for (name = parent_path(name); !name.empty(); name = parent_path(name)) {
      if (const auto found = by_path.find(name); found != by_path.end()) return found->second;
    }
    return ModuleId();
  };
  for (ModuleId id : graph.modules.ids()) {
    if (!graph.modules[id].original) entries_[id].parent = holder_of(graph.path_of(id));
  }
  IdVector<WeightId, ModuleId> holders(graph.weights.size());
  for (WeightId id : graph.weights.ids()) {
    if (graph.weights[id].copy == 0) holders[id] = holder_of(graph.strings[graph.weights[id].name]);
  }
  for (const Repeat& repeat : graph.repeats) place_copies(repeat, holders);
  put_in_order();

  for (const ModuleId holder : holders) {
    if (holder) ++entries_[holder].weights.end;
  }
  uint32_t count = 0;
  for (Entry& entry : entries_) {
    const uint32_t begin = std::exchange(count, count + entry.weights.end);
    entry.weights = {begin, begin};
  }
  weights_.resize(count);
  for (WeightId id : graph.weights.ids()) {
    if (!holders[id]) continue;
    Entry& entry = entries_[holders[id]];
    weights_[entry.weights.end++] = id;
    const size_t prefix = graph.path_of(graph.original_of(holders[id])).size();
    if (graph.strings[graph.weights[id].name].substr(prefix) == ".weight") entry.main_weight = id;
  }
  find_unnamed_weights(graph, graph.main);
  for (const Body& body : graph.nested) find_unnamed_weights(graph, body);
}

void ModuleTree::place_copies(const Repeat& repeat, IdVector<WeightId, ModuleId>& holders) {
  const auto in_next_copy = [&](ModuleId module) {
    const bool is_inside = module && module.index - repeat.modules.begin < repeat.modules.size() * repeat.count;
    return is_inside ? ModuleId(module.index + repeat.modules.size()) : module;
  };
  for (uint32_t offset = 0; offset < repeat.modules.size() * (repeat.count - 1); ++offset) {
    entries_[ModuleId(repeat.modules.end + offset)].parent =
        in_next_copy(parent(ModuleId(repeat.modules.begin + offset)));
  }
  for (uint32_t offset = 0; offset < repeat.weights.size() * (repeat.count - 1); ++offset) {
    holders[WeightId(repeat.weights.end + offset)] = in_next_copy(holders[WeightId(repeat.weights.begin + offset)]);
  }
}

void ModuleTree::put_in_order() {
  // Each module's children as a linked list, in the order of their ids.
  IdVector<ModuleId, ModuleId> first_child(entries_.size());
  IdVector<ModuleId, ModuleId> next_sibling(entries_.size());
  ModuleId module;
  for (size_t index = entries_.size(); index-- > 0;) {
    const ModuleId parent = entries_[ModuleId(index)].parent;
    next_sibling[ModuleId(index)] = std::exchange(parent ? first_child[parent] : module, ModuleId(index));
  }
  while (module) {
    entries_[module].subtree.begin = static_cast<uint32_t>(order_.size());
    order_.push_back(module);
    ModuleId next = first_child[module];
    for (; !next && module; module = entries_[module].parent) {
      entries_[module].subtree.end = static_cast<uint32_t>(order_.size());
      next = next_sibling[module];
    }
    module = next;
  }
}

void ModuleTree::find_unnamed_weights(const Graph& graph, const Body& body) {
  for (const Node& node : body.nodes) {
    if (!node.call) continue;
    Entry& entry = entries_[graph.calls[node.call].module];
    if (entry.main_weight || entry.subtree.size() > 1) continue;
    for_each_weight_read(graph, body, node, [&](WeightId weight) {
      const TypeId type = graph.weights[weight].type;
      if (!entry.main_weight && type && graph.sizes_of(type).size() == 2) entry.main_weight = weight;
    });
  }
}

}  // namespace fxfit
