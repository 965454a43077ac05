#include "read/export/pt2_extras.h"

#include <algorithm>
#include <array>

#include "fxfit/core/text.h"
#include "read/export/graph/sympy.h"
#include "read/export/repeats.h"
#include "read/json/json.h"
#include "read/names/module_index.h"
#include "read/names/name_index.h"
#include "read/names/weight_links.h"

namespace fxfit {
namespace {

constexpr int64_t kExtraVersion = 1;

// The names come in pairs.
void tie_pairs(Graph& graph, std::span<const std::string_view> names) {
  const std::vector<WeightId> weights = find_weights(graph, names);
  for (size_t index = 0; index < weights.size(); index += 2) tie_weights(graph, weights[index], weights[index + 1]);
  flatten_ties(graph);
}

// Their packed form, and what their kernels allocate, depend on the library that loads them.
void forget_sizes(Graph& graph, std::span<const std::string_view> quantized) {
  for (WeightId weight : find_weights(graph, quantized)) {
    if (!weight) continue;
    graph.weights[weight].type = {};
    graph.missing_sizes_advice =
        "the checkpoint is quantized in a way that fxfit does not size; load it under `fxfit run`, or for the "
        "dequantized model, give its config with --dtype bfloat16";
  }
}

// A file, and the offset into it.
using Place = std::pair<std::string_view, int64_t>;

Place read_place(json::Value& payload) {
  Place place;
  json::for_each_field(payload, [&](std::string_view key, json::Value& value) {
    if (key == "path_name") place.first = json::string(value);
    if (key != "tensor_meta" || json::is_null(value)) return;
    json::with_field(value, "storage_offset", [&](json::Value& offset) {
      json::with_field(offset, "as_int", [&](json::Value& number) { place.second = json::integer(number); });
    });
  });
  return place;
}

// How fxfit.json refers to the main body: a value by its name, and a node by its position among the program's `nodes`.
class MainBodyIndex {
 public:
  explicit MainBodyIndex(Graph& graph) : graph_(graph) {
    const auto is_placeholder = [](const Node& node) { return node.kind == NodeKind::kPlaceholder; };
    first_call_ = std::ranges::find_if_not(graph.main.nodes, is_placeholder) - graph.main.nodes.begin();
  }

  [[nodiscard]] NodeId node(json::Value& number) const {
    const int64_t position = json::integer(number);
    const int64_t calls = std::ssize(graph_.main.nodes) - first_call_ - 1;  // The last node is the output.
    if (position < 0 || position >= calls) fail("the program has no node {}", position);
    return NodeId(static_cast<size_t>(first_call_ + position));
  }

  ValueId value(std::string_view name) {
    if (!values_) {
      values_.emplace(graph_.strings);
      for (ValueId value : graph_.main.results) values_->add(graph_.values[value].name, value);
    }
    const ValueId found = values_->find(name);
    if (!found) fail("the program has no value '{}'", excerpt(name));
    return found;
  }

 private:
  Graph& graph_;
  int64_t first_call_ = 0;
  std::optional<NameIndex<ValueId>> values_;  // Made when it is first needed.
};

RepeatedLayer::Copy read_copy(json::Value& entry, const MainBodyIndex& index) {
  RepeatedLayer::Copy copy;
  json::for_each_field(entry, [&](std::string_view key, json::Value& value) {
    if (key == "node") copy.stand_in = index.node(value);
    if (key != "name_shifts") return;
    json::for_each_field(value,
                         [&](std::string_view stem, json::Value& by) { copy.name_shifts[stem] = json::integer(by); });
  });
  if (!copy.stand_in) fail("a copy has no 'node'");
  return copy;
}

RepeatedLayer read_repeat(json::Value& entry, MainBodyIndex& index) {
  RepeatedLayer repeat;
  json::for_each_field(entry, [&](std::string_view key, json::Value& value) {
    if (key == "module") {
      repeat.module = json::string(value);
    } else if (key == "nodes") {
      json::for_each_element(value, [&](json::Value& node) { repeat.nodes.push_back(index.node(node)); });
    } else if (key == "operands" || key == "results") {
      std::vector<ValueId>& values = key == "operands" ? repeat.operands : repeat.results;
      json::for_each_element(value, [&](json::Value& name) { values.push_back(index.value(json::string(name))); });
    } else if (key == "copies") {
      json::for_each_element(value, [&](json::Value& copy) { repeat.copies.push_back(read_copy(copy, index)); });
    }
  });
  return repeat;
}

// A key that says something of the whole model. One that is not known here is left alone.
void read_fact(std::string_view key, json::Value& value, Graph& graph) {
  const std::array<std::pair<std::string_view, bool*>, 6> flags{{
      {"keeps_mask", &graph.quirks.keeps_mask},
      {"moves_token_ids", &graph.quirks.moves_token_ids},
      {"branches_after_layers", &graph.branches_after_layers},
      {"takes_text_only", &graph.takes_text_only},
      {"assumes_float32", &graph.assumes_float32},
      {"shortens_loops", &graph.shortens_loops},
  }};
  for (const auto& [name, flag] : flags) {
    if (key == name) *flag = json::boolean(value);
  }
  if (key == "moves_token_ids") graph.quirks.are_recorded = true;  // Every export that has this key has them all.
  if (key == "quant_method") graph.is_quantized = true;
  if (key == "least_capability")
    graph.least_capability = static_cast<int>(std::clamp<int64_t>(json::integer(value), 1, 999));
  if (key == "output_head" && !json::is_null(value)) graph.quirks.output_head = json::string(value);
}

}  // namespace

void read_weight_files(PaddedText config, const std::function<bool(std::string_view)>& has_bytes, Graph& graph) {
  absl::flat_hash_map<Place, std::string_view> first_at;
  std::vector<std::string_view> pairs;
  json::Document document(config);
  document.read([&](json::Value& root) {
    json::with_field(root, "config", [&](json::Value& weights) {
      json::for_each_field(weights, [&](std::string_view name, json::Value& payload) {
        const auto [first, is_new] = first_at.emplace(read_place(payload), name);
        if (!is_new && has_bytes(first->first.first)) pairs.insert(pairs.end(), {first->second, name});
      });
    });
  });
  tie_pairs(graph, pairs);
}

void read_fxfit_extra(PaddedText extra, Graph& graph) {
  json::Document document(extra);
  const std::optional<int64_t> version = document.peek("fxfit_extra_version", json::integer);
  if (version && *version != kExtraVersion)
    fail("version {} is not known; this fxfit reads {}", *version, kExtraVersion);

  GraphBuilder builder(graph);
  ModuleIndex modules(builder);
  std::vector<std::string_view> pairs;
  const auto read_tie = [&](json::Value& group) {
    std::optional<std::string_view> first;
    json::for_each_element(group, [&](json::Value& element) {
      const std::string_view name = json::string(element);
      pairs.insert(pairs.end(), {first.value_or(name), name});
      first = name;
    });
  };
  MainBodyIndex index(graph);
  std::vector<std::string_view> quantized;
  std::vector<RepeatedLayer> repeats;
  std::vector<std::pair<std::string_view, ExprId>> cached;
  document.read([&](json::Value& root) {
    json::for_each_field(root, [&](std::string_view key, json::Value& value) {
      if (key == "modules") {
        modules.read_list(value);
      } else if (key == "tied_weights") {
        json::for_each_element(value, read_tie);
      } else if (key == "no_split_classes") {
        json::for_each_element(value,
                               [&](json::Value& name) { graph.no_split_classes.emplace_back(json::string(name)); });
      } else if (key == "quantized_weights") {
        json::for_each_element(value, [&](json::Value& name) { quantized.push_back(json::string(name)); });
      } else if (key == "held_until") {
        json::for_each_field(value, [&](std::string_view name, json::Value& node) {
          graph.values[index.value(name)].held_until = index.node(node);
        });
        graph.locals = Locals::kRecorded;
      } else if (key == "repeats") {
        json::for_each_element(value, [&](json::Value& entry) { repeats.push_back(read_repeat(entry, index)); });
      } else if (key == "kv_cache") {
        json::for_each_field(value, [&](std::string_view path, json::Value& sizes) {
          json::for_each_element(
              sizes, [&](json::Value& bytes) { cached.emplace_back(path, read_sympy(json::string(bytes), builder)); });
        });
      } else if (key == "kv_cache_failure") {
        graph.kv_cache_failure = json::string(value);
        cached.emplace_back("", builder.unknown_size());
      } else {
        read_fact(key, value, graph);
      }
    });
  });
  tie_pairs(graph, pairs);
  if (!graph.is_quantized) forget_sizes(graph, quantized);
  expand_repeats(graph, repeats);
  if (cached.empty()) return;
  const ModuleIndex expanded(builder);  // Repeats renumber the modules.
  for (const auto& [path, bytes] : cached) graph.kv_cache.push_back({expanded.find(path), bytes});
}

}  // namespace fxfit
