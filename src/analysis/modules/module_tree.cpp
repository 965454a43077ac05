#include "analysis/modules/module_tree.h"

#include <absl/container/flat_hash_map.h>

#include <string_view>
#include <utility>

#include "analysis/modules/weight_reads.h"
#include "fxfit/core/text.h"

namespace fxfit {

ModuleTree::ModuleTree(const Graph& graph) : entries_(graph.modules.size()) {
  absl::flat_hash_map<std::string_view, ModuleId> by_path(graph.modules.size());
  for (ModuleId id : graph.modules.ids()) by_path.emplace(graph.path_of(id), id);
  const auto holder_of = [&](std::string_view name) {
    for (name = parent_path(name); !name.empty(); name = parent_path(name)) {
      if (const auto found = by_path.find(name); found != by_path.end()) return found->second;
    }
    return ModuleId();
  };
  for (ModuleId id : graph.modules.ids()) entries_[id].parent = holder_of(graph.path_of(id));
  put_in_order();

  IdVector<WeightId, ModuleId> holders;
  for (const Weight& weight : graph.weights) {
    const ModuleId holder = holders[holders.add(holder_of(graph.strings[weight.name]))];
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
    if (graph.strings[graph.weights[id].name].substr(graph.path_of(holders[id]).size()) == ".weight") {
      entry.main_weight = id;
    }
  }
  find_unnamed_weights(graph, graph.main);
  for (const Body& body : graph.nested) find_unnamed_weights(graph, body);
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
