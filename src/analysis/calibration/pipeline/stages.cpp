#include "analysis/calibration/pipeline/stages.h"

#include <absl/hash/hash.h>

#include <algorithm>

namespace fxfit {
namespace {

// Whether Python runs the call that starts at this position, all of it before `end`.
bool runs_whole(const Model& model, const RunOrder& order, CallId call, uint32_t position, uint32_t end) {
  return rank_in_program(model.graph(), {model.calls()[call].last, order.copies[position]}) <=
         rank_in_program(model.graph(), order.at(std::min(order.python_end[position], end) - 1));
}

Routine make_routine(SizedModel& sized, const RunOrder& order, Range positions, Extent extent) {
  const Model& model = sized.model;
  Routine routine{positions, sized.memory.script(order, positions, View::kPython, extent)};
  for (const Range steps : routine.script.played) {
    for (uint32_t step = steps.begin; step < steps.end; ++step) {
      const auto [node, copy] = order.at(positions.begin + step);
      for (CallId call : model.calls().starting_at(node)) {
        if (!runs_whole(model, order, call, positions.begin + step, positions.end)) continue;
        routine.calls.push_back(
            {{call, copy}, {step, order.position({model.calls()[call].last, copy}) + 1 - positions.begin}});
        if (call != sized.head || !sized.disables_head) continue;
        const WeightId weight = model.tree().main_weight(sized.graph.calls[call].module);
        if (weight) std::erase(routine.script.weights, sized.graph.owner_of(weight));
      }
    }
  }
  return routine;
}

std::vector<ModuleId> modules_within(const Model& model, const Routine& routine) {
  const Graph& graph = model.graph();
  std::vector<Range> subtrees;
  for (const StagedCall& staged : routine.calls) {
    const Range subtree = model.tree().subtree(module_of(graph, staged.call));
    if (subtrees.empty() || !subtrees.back().contains(subtree.begin)) subtrees.push_back(subtree);
  }
  for (const Range steps : std::span(routine.script.played).subspan(1)) {  // Copies before these are left out.
    const Repeat& repeat = graph.repeats[graph.main.nodes[routine.script.nodes[steps.begin]].repeat];
    const uint32_t first = model.tree().subtree(ModuleId(repeat.modules.begin)).begin;
    subtrees.emplace_back(first, first + repeat.modules.size() * repeat.count);
  }
  std::ranges::sort(subtrees, {}, &Range::begin);
  std::vector<ModuleId> modules;
  uint32_t next = 0;
  for (const Range subtree : subtrees) {
    for (next = std::max(next, subtree.begin); next < subtree.end; ++next) {
      modules.push_back(model.tree().in_order()[next]);
    }
  }
  return modules;
}

// `SequentialTracer.create_proxy` finds the embedding by running its call on meta tensors. That fails where the ids are
// first moved to the table's device, as in Llama 4.
bool escapes_tracer(const Graph& graph, const Node& node) {
  return graph.quirks.moves_token_ids && graph.name_of(node.op).starts_with("aten.embedding.");
}

size_t shape_of(const SizedModel& sized, const Routine& routine) {
  const Script& script = routine.script;
  const Graph& graph = sized.graph;
  size_t hash = 0;
  const auto mix = [&](const auto&... parts) { hash = absl::HashOf(hash, parts...); };
  const auto mix_bytes = [&](Bytes bytes) { mix(bytes.at_least(), bytes.known()); };
  for (const Range steps : script.played) {
    for (NodeId id : script.nodes.subspan(steps.begin, steps.size())) {
      const Node& node = graph.main.nodes[id];
      mix(node.op, node.results.empty() ? TypeId() : graph.values[graph.main.results_of(node).front()].type);
      if (const NodeNeed* need = script.needs->find(id)) mix_bytes(need->nested + need->workspace.peak_beyond({}));
    }
  }
  for (const LiveRange& range : script.ranges) {
    mix(range.first, range.last, range.is_input, range.is_output);
    mix_bytes(script.bytes_of(range));
  }
  for (WeightId weight : script.weights) mix(graph.weights[weight].type, graph.weights[weight].tied_to);
  for (const StagedCall& call : routine.calls) mix(call.steps.begin, call.steps.end);
  return hash;
}

// How many copies a range lies after the one before it, if both have the same part of one loop and it goes on.
uint32_t copies_between(const RunOrder& order, Range before, Range range) {
  const bool is_shifted = before.end == range.begin && before.size() == range.size() &&
                          range.end < order.nodes.size() && order.nodes[before.begin] == order.nodes[range.begin] &&
                          order.nodes[range.begin] == order.nodes[range.end];
  return is_shifted ? order.copies[range.begin] - order.copies[before.begin] : 0;
}

}  // namespace

size_t kind_of(const SizedModel& sized, const Stage& stage) {
  size_t hash = stage.shape;
  for (ModuleId module : stage.modules) hash = absl::HashOf(hash, sized.model.matches_of(module));
  return hash;
}

std::vector<Stage> list_stages(SizedModel& sized, const Route& route) {
  std::vector<Stage> stages;
  stages.reserve(route.subgraphs.size());
  for (const Range positions : route.subgraphs) {
    if (const uint32_t shift = stages.empty() ? 0 : copies_between(route.order, stages.back().positions, positions)) {
      const Repeat& repeat = sized.graph.repeats[sized.graph.main.nodes[route.order.nodes[positions.begin]].repeat];
      Stage& stage = stages.emplace_back(Stage{positions, stages.back().modules, stages.back().shape, true});
      for (ModuleId& module : stage.modules) module.index += shift * repeat.modules.size();
      continue;
    }
    Stage& stage = stages.emplace_back(Stage{positions});
    const Routine& routine = routine_of(sized, route.order, stage, Extent::kBrief);
    stage.modules = modules_within(sized.model, routine);
    if (sized.disables_head && sized.head) std::erase(stage.modules, sized.graph.calls[sized.head].module);
    stage.shape = shape_of(sized, routine);
  }
  return stages;
}

const Routine& routine_of(SizedModel& sized, const RunOrder& order, const Stage& stage, Extent extent) {
  auto& [brief, full] = stage.routines;
  std::shared_ptr<const Routine>& routine = extent == Extent::kBrief ? brief : full;
  if (!routine) routine = std::make_shared<const Routine>(make_routine(sized, order, stage.positions, extent));
  if (!full && brief && brief->script.played.size() == 1) full = brief;
  return *routine;
}

std::vector<ModuleId> modules_outside(const Model& model, const RunOrder& order) {
  const Graph& graph = model.graph();
  ModuleSet is_run(graph.modules.size());
  for (CallId call : graph.calls.ids()) {
    const NodeId first = model.calls()[call].first;
    if (first && runs_whole(model, order, call, order.position({first}), order.all().end)) {
      is_run[graph.calls[call].module] = !escapes_tracer(graph, graph.main.nodes[first]);
    }
  }
  const std::span<const ModuleId> modules = model.tree().in_order();
  std::vector<ModuleId> outside;
  for (size_t next = 0; next < modules.size();) {
    const ModuleId module = modules[next];
    const bool is_inside = is_run[graph.original_of(module)];
    if (!is_inside) outside.push_back(module);
    next = is_inside ? model.tree().subtree(module).end : next + 1;
  }
  return outside;
}

}  // namespace fxfit
