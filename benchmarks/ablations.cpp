// The product's jobs, each done without one of its ideas. A case fails unless it gets the product's answer.
#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <random>

#include "analysis/schemas/schema_key.h"
#include "cases.h"
#include "read/names/weight_links.h"

namespace fxfit::benchmarks {
namespace {

template <class Answer, class Work>
void repeat_if_right(benchmark::State& state, size_t items, const Answer& expected, Work&& work) {
  if (work() != expected) return state.SkipWithError("its answer differs from fxfit's");
  repeat(state, items, work);
}

template <class Find>
void find_names(benchmark::State& state, Find&& find) {
  constexpr size_t kNamesSought = 200;
  Graph graph;
  for (int64_t index = 0; index < state.range(0); ++index) {
    graph.weights.add({graph.strings.add(fmt::format("layers.{}.weight", index))});
  }
  std::mt19937 random;  // Every run must seek the same names.
  std::vector<WeightId> sought;
  std::vector<std::string_view> names;
  while (sought.size() < kNamesSought) {
    sought.emplace_back(random() % graph.weights.size());
    names.push_back(graph.strings[graph.weights[sought.back()].name]);
  }
  repeat_if_right(state, names.size(), sought, [&] { return find(graph, names); });
}

std::vector<WeightId> scan_for_each_name(const Graph& graph, std::span<const std::string_view> names) {
  std::vector<WeightId> found;
  for (std::string_view name : names) {
    const auto weight =
        std::ranges::find(graph.weights, name, [&](const Weight& candidate) { return graph.strings[candidate.name]; });
    found.emplace_back(weight - graph.weights.begin());
  }
  return found;
}

// The consumed names of all subgraphs, from the last subgraph to the first.
template <class IsConsumed>
std::vector<StringId> list_consumed(const GraphResult& result, IsConsumed&& is_consumed) {
  std::vector<StringId> consumed;
  for (size_t index = result.subgraphs.size(); index-- > 0;) {
    for (StringId input : result.names(result.subgraphs[index].inputs)) {
      if (is_consumed(index, input)) consumed.push_back(input);
    }
  }
  return consumed;
}

bool holds(const GraphResult& result, Range list, StringId name) {
  const std::span<const StringId> names = result.names(list);
  return std::ranges::find(names, name) != names.end();
}

std::vector<StringId> consumed_by_backward_pass(const GraphResult& result) {
  std::vector<uint8_t> is_read_later;
  return list_consumed(result, [&](size_t, StringId input) {
    if (input.index >= is_read_later.size()) is_read_later.resize(input.index + size_t{1});
    return std::exchange(is_read_later[input.index], 1) == 0;
  });
}

std::vector<StringId> consumed_by_nested_search(const GraphResult& result) {
  return list_consumed(result, [&](size_t index, StringId input) {
    return std::ranges::none_of(std::span(result.subgraphs).subspan(index + 1),
                                [&](const SubgraphResult& later) { return holds(result, later.inputs, input); });
  });
}

template <auto find>
void find_consumed(benchmark::State& state, const Workload& workload) {
  const GraphResult result = workload.check();
  const std::vector<StringId> reported = list_consumed(
      result, [&](size_t index, StringId input) { return holds(result, result.subgraphs[index].consumed, input); });
  repeat_if_right(state, result.subgraphs.size(), reported, [&] { return find(result); });
}

// The table holds calls, and builds their keys again whenever it hashes or compares them.
std::vector<size_t> number_by_rebuilding(const Workload& workload) {
  SchemaKeyBuilder keys(workload.graph, workload.sizes, workload.operators, SchemaKeyKind::kDTensor);
  std::vector<uint64_t> kept;
  const auto hash = [&](const Call& call) { return keys.build(*call.body, *call.node).hash(); };
  const auto equal = [&](const Call& a, const Call& b) {
    const std::span<const uint64_t> words = keys.build(*a.body, *a.node).words();
    kept.assign(words.begin(), words.end());
    return std::ranges::equal(kept, keys.build(*b.body, *b.node).words());
  };
  absl::flat_hash_map<Call, size_t, decltype(hash), decltype(equal)> index(0, hash, equal);
  std::vector<size_t> numbers;
  numbers.reserve(workload.calls.size());
  for (const Call& call : workload.calls) numbers.push_back(index.try_emplace(call, index.size()).first->second);
  return numbers;
}

void rebuild_schema_keys(benchmark::State& state, const Workload& workload) {
  repeat_if_right(state, workload.calls.size(), number_schemas(workload),
                  [&] { return number_by_rebuilding(workload); });
}

enum class Leaves : uint8_t { kShared, kSeparate };

struct Spec {
  ArgumentKind kind = ArgumentKind::kNone;
  std::vector<const Spec*> children = {};
};

// What pytree's tree_flatten makes: a list of the leaves, and a description of the tree.
struct Flattened {
  std::vector<const Argument*> leaves;
  std::vector<std::unique_ptr<Spec>> specs;

  const Spec* add(ArgumentKind kind, std::span<const Argument> contents, const Spec* shared_leaf) {
    Spec& spec = *specs.emplace_back(std::make_unique<Spec>(Spec{kind}));
    for_each_outermost(contents, [&](const Argument& argument) {
      if (argument.is_container()) return spec.children.push_back(add(argument.kind, argument.contents(), shared_leaf));
      leaves.push_back(&argument);
      spec.children.push_back(shared_leaf != nullptr ? shared_leaf
                                                     : specs.emplace_back(std::make_unique<Spec>()).get());
    });
    return &spec;
  }
};

template <Leaves kind>
void walk_through_specs(benchmark::State& state, const Workload& workload) {
  const Spec leaf;
  repeat_if_right(state, workload.calls.size(), walk_arguments(workload), [&] {
    ValuesRead read;
    for (const Call& call : workload.calls) {
      Flattened flattened;
      const Spec* root =
          flattened.add(ArgumentKind::kList, call.arguments(), kind == Leaves::kShared ? &leaf : nullptr);
      benchmark::DoNotOptimize(root);
      for (const Argument* argument : flattened.leaves) {
        if (argument->kind == ArgumentKind::kValue) read.add(argument->value());
      }
    }
    return read;
  });
}

}  // namespace

void find_names_by_index(benchmark::State& state) { find_names(state, find_weights); }
void find_names_by_scan(benchmark::State& state) { find_names(state, scan_for_each_name); }

std::vector<Case> ablation_cases() {
  return {{"consumed_by_backward_pass", find_consumed<consumed_by_backward_pass>},
          {"consumed_by_nested_search", find_consumed<consumed_by_nested_search>},
          {"schema_keys_rebuilt", rebuild_schema_keys},
          {"specs_with_shared_leaf", walk_through_specs<Leaves::kShared>},
          {"specs_with_separate_leaves", walk_through_specs<Leaves::kSeparate>}};
}

}  // namespace fxfit::benchmarks
