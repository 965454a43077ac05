#include "report/findings/subgraph_rows.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "fxfit/core/units.h"
#include "report/findings/figures.h"
#include "report/findings/name_fold.h"

namespace fxfit {
namespace {

enum class Likeness : uint8_t { kSameFigures, kSameOutcome };

auto figures_of(const DeviceSplit& split) {
  return std::tuple(split.weights.at_least(), split.statistics.at_least(), split.activations.at_least(),
                    split.solver.at_least());
}

int outcome_code(std::optional<bool> fits) { return fits ? static_cast<int>(*fits) : -1; }

auto likeness_key(const GraphResult& graph, const SubgraphResult& subgraph, Likeness likeness) {
  const auto targets = graph.names(subgraph.targets);
  return std::tuple(targets.empty() ? std::string() : name_stem(graph.strings[targets.front().id]),
                    outcome_code(subgraph.fits), subgraph.device.total().known(),
                    figures_of(likeness == Likeness::kSameFigures ? subgraph.device : DeviceSplit()));
}

int64_t device_need(const GraphResult& graph, size_t index) { return graph.subgraphs[index].device.total().at_least(); }

std::vector<SubgraphRow> group(const GraphResult& graph, Likeness likeness) {
  std::vector<SubgraphRow> rows;
  absl::flat_hash_map<decltype(likeness_key(graph, {}, likeness)), size_t> row_of;
  for (size_t index = 0; index < graph.subgraphs.size(); ++index) {
    const SubgraphResult& subgraph = graph.subgraphs[index];
    const auto [found, is_new] = row_of.try_emplace(likeness_key(graph, subgraph, likeness), rows.size());
    if (is_new) rows.push_back({.largest = index});
    SubgraphRow& row = rows[found->second];
    row.members.push_back(index);
    if (device_need(graph, index) > device_need(graph, row.largest)) row.largest = index;
  }
  return rows;
}

}  // namespace

bool fails_the_device(const GraphResult& graph, size_t index, const Settings& settings) {
  return settings.device && graph.run.runs_subgraphs && graph.subgraphs[index].fits != true;
}

SubgraphRows fold_subgraphs(const GraphResult& graph, const Settings& settings, size_t most_rows) {
  SubgraphRows rows{.shown = group(graph, Likeness::kSameFigures)};
  if (rows.shown.size() > most_rows) {
    const size_t exact_rows = std::exchange(rows.shown, group(graph, Likeness::kSameOutcome)).size();
    rows.members_differ = rows.shown.size() < exact_rows;
  }
  if (rows.shown.size() <= most_rows) return rows;

  const auto importance = [&](const SubgraphRow& row) {
    return std::pair(fails_the_device(graph, row.largest, settings), device_need(graph, row.largest));
  };
  std::ranges::stable_sort(rows.shown, std::greater(), importance);
  for (const SubgraphRow& row : std::span(rows.shown).subspan(most_rows)) {
    rows.hidden.insert(rows.hidden.end(), row.members.begin(), row.members.end());
  }
  rows.shown.resize(most_rows);
  std::ranges::sort(rows.shown, {}, [](const SubgraphRow& row) { return row.members.front(); });
  return rows;
}

SubgraphRows unfolded_subgraphs(const GraphResult& graph) {
  SubgraphRows rows;
  for (size_t index = 0; index < graph.subgraphs.size(); ++index) {
    rows.shown.push_back({{index}, index});
  }
  return rows;
}

std::string row_indices(const SubgraphRow& row) {
  const size_t first = row.members.front();
  const size_t last = row.members.back();
  if (first == last) return std::to_string(first);
  if (last - first + 1 == row.members.size()) return fmt::format("{}-{}", first, last);
  if (row.members.size() == 2) return fmt::format("{}, {}", first, last);
  return fmt::format("{} of {}-{}", format_count(std::ssize(row.members)), first, last);
}

std::string row_targets(const SubgraphRow& row, const GraphResult& graph) {
  if (graph.subgraphs[row.largest].targets.empty()) {
    return graph.subgraphs.size() == 1 ? "(no cuts)" : "(before any target)";
  }
  NameFold names;
  for (size_t index : row.members) {
    for (const auto target : graph.names(graph.subgraphs[index].targets)) names.add(graph.strings[target.id]);
  }
  return names.text();
}

}  // namespace fxfit
