#include "read/export/pt2_extras.h"

#include <algorithm>

#include "fxfit/core/text.h"
#include "read/json/json.h"
#include "read/names/module_index.h"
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

// Maps the names of the main body's values to positions among its calls, which follow its placeholders.
void read_held_until(json::Value& positions, Graph& graph) {
  const Body& body = graph.main;
  const auto is_placeholder = [](const Node& node) { return node.kind == NodeKind::kPlaceholder; };
  const int64_t first_call =
      std::find_if_not(body.nodes.begin(), body.nodes.end(), is_placeholder) - body.nodes.begin();
  const int64_t calls = std::ssize(body.nodes) - first_call - 1;
  ViewMap<ValueId> values;
  values.reserve(body.results.size());
  for (ValueId value : body.results) values.emplace(graph.name_of(value), value);

  json::for_each_field(positions, [&](std::string_view name, json::Value& number) {
    const int64_t position = json::integer(number);
    const auto found = values.find(name);
    if (found == values.end()) fail("held_until: the program has no value '{}'", excerpt(name));
    if (position < 0 || position >= calls) fail("held_until: the program has no node {}", position);
    graph.values[found->second].held_until = NodeId(static_cast<size_t>(first_call + position));
  });
  graph.records_locals = true;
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
  document.read([&](json::Value& root) {
    json::for_each_field(root, [&](std::string_view key, json::Value& value) {
      if (key == "modules") modules.read_list(value);
      if (key == "tied_weights") json::for_each_element(value, read_tie);
      if (key == "held_until") read_held_until(value, graph);
      if (key == "no_split_classes") {
        json::for_each_element(value,
                               [&](json::Value& name) { graph.no_split_classes.emplace_back(json::string(name)); });
      }
    });
  });
  tie_pairs(graph, pairs);
}

}  // namespace fxfit
