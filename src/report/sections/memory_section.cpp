#include <fmt/format.h>

#include <algorithm>

#include "fxfit/core/units.h"
#include "report/findings/figures.h"
#include "report/findings/subgraph_rows.h"
#include "report/findings/wording.h"
#include "report/sections/sections.h"

namespace fxfit {
namespace {

constexpr Align kRight = Align::kRight;
// Nearly every export has an unread buffer of a few bytes.
constexpr int64_t kNotableUnreadFraction = 1000;

std::string describe_targets(const GraphResult& graph, const Settings& settings, const Room& room) {
  const std::string subgraphs = format_count(std::ssize(graph.subgraphs), "subgraph");
  if (graph.patterns.empty()) return "none, so " + subgraphs;
  return fmt::format("{}{}, {} per subgraph: {}", list_shortened(graph.patterns, room.list_items, room.name_width),
                     graph.default_target ? " (by default)" : "", format_count(settings.targets_per_subgraph),
                     subgraphs);
}

// "solving mlp.down_proj", with the Linear named from the subgraph's target where it lies within.
std::string describe_phase(const DeviceSplit& split, std::span<const StringId> targets, const GraphResult& graph) {
  std::string_view linear = graph.strings[split.linear];
  if (targets.size() == 1) {
    const std::string prefix = fmt::format("{}.", graph.strings[targets.front()]);
    if (linear.starts_with(prefix)) linear.remove_prefix(prefix.size());
  }
  return fmt::format("{}{}{}", spelling(split.phase), linear.empty() ? "" : " ", linear);
}

// The table of needs, and under calibration a second with their parts.
class NeedTables {
 public:
  NeedTables(const GraphResult& graph, const Settings& settings, const Room& room)
      : graph_(graph),
        settings_(settings),
        room_(room),
        calibrates_(settings.calibration != Calibration::kNone),
        shows_host_(calibrates_ || settings.host_memory_bytes) {
    needs_.columns = {{"subgraph"}, {"targets"}};
    if (!calibrates_) needs_.columns.insert(needs_.columns.end(), {{"weights", kRight}, {"activations", kRight}});
    needs_.columns.push_back({"device need", kRight});
    if (settings.device) needs_.columns.push_back({"headroom", kRight});
    if (shows_host_) needs_.columns.push_back({"host need", kRight});
    parts_.columns = {{"subgraph"},
                      {"weights", kRight},
                      {std::string(statistics_noun(settings.calibration)), kRight},
                      {"activations", kRight},
                      {"solver", kRight},
                      {"peaks while"}};
  }

  void add(const SubgraphRow& row) {
    const SubgraphResult& subgraph = graph_.subgraphs[row.largest];
    add_rows(row_indices(row), shorten(row_targets(row, graph_), room_.name_width), subgraph.device,
             graph_.names(subgraph.targets), Residency::kSequential);
    if (!shows_host_) return;
    const bool is_short = settings_.host_memory_bytes && subgraph.host_fits != true;
    needs_.rows.back().emplace_back((is_short ? "! " : "") + size_cell(row.host_bytes),
                                    is_short ? Tone::kBad : Tone::kPlain);
    host_is_short_ = host_is_short_ || is_short;
  }

  void add_whole_model() {
    const bool is_aside = settings_.device && settings_.residency != Residency::kWhole;
    add_rows("all", is_aside ? "whole model (not judged)" : "whole model", graph_.whole_model.device, {},
             Residency::kWhole);
  }

  [[nodiscard]] bool host_is_short() const { return host_is_short_; }
  [[nodiscard]] const Table& needs() const { return needs_; }
  [[nodiscard]] const Table* parts() const { return calibrates_ ? &parts_ : nullptr; }

 private:
  void add_rows(const std::string& indices, const std::string& label, const DeviceSplit& split,
                std::span<const StringId> targets, Residency judged_under) {
    std::vector<Cell> cells = {indices, label};
    if (calibrates_) {
      parts_.rows.push_back({indices, size_cell(split.weights), size_cell(split.statistics),
                             size_cell(split.activations), size_cell(split.solver),
                             shorten(describe_phase(split, targets, graph_), room_.name_width)});
    } else {
      cells.insert(cells.end(), {size_cell(split.weights), size_cell(split.activations)});
    }
    cells.emplace_back(size_cell(split.total()));
    if (const std::optional<int64_t> budget = settings_.device_budget()) {
      cells.push_back(headroom_cell(split.total(), *budget));
      if (settings_.residency != judged_under) cells.back().tone = Tone::kDim;
    }
    needs_.rows.push_back(std::move(cells));
  }

  const GraphResult& graph_;
  const Settings& settings_;
  const Room& room_;
  bool calibrates_;
  bool shows_host_;
  bool host_is_short_ = false;
  Table needs_;
  Table parts_;
};

std::string describe_hidden(const std::vector<size_t>& hidden, const GraphResult& graph, const Settings& settings) {
  Bytes largest;
  int64_t missing = 0;
  for (size_t index : hidden) {
    largest = larger(largest, graph.subgraphs[index].device.total());
    missing += misses_a_budget(graph.subgraphs[index], settings) ? 1 : 0;
  }
  return fmt::format("and {} (largest: {}){}; 'fxfit partition' lists them all",
                     format_count(std::ssize(hidden), "more subgraph"), format_size(largest),
                     missing == 0 ? "" : fmt::format(", {} of them failing", format_count(missing)));
}

// Unless there is room for all, a run of pieces with the same figures is one row.
Table optimal_cut_table(const OptimalCuts& cuts, const GraphResult& graph, const Room& room) {
  Table table{{{"subgraph"}, {"targets each", kRight}, {"from"}, {"to"}, {"device need", kRight}}};
  const std::vector<OptimalSubgraph>& pieces = cuts.subgraphs;
  SubgraphRow run;
  for (size_t index = 0; index < pieces.size(); ++index) {
    const OptimalSubgraph& piece = pieces[index];
    run.members.push_back(index);
    if (room.subgraph_rows != kAll && index + 1 < pieces.size() &&
        pieces[index + 1].target_count == piece.target_count && pieces[index + 1].device_bytes == piece.device_bytes) {
      continue;
    }
    table.rows.push_back({row_indices(run), format_count(piece.target_count),
                          shorten(graph.strings[pieces[run.members.front()].first_target], room.name_width),
                          shorten(graph.strings[piece.last_target], room.name_width), size_cell(piece.device_bytes)});
    run.members.clear();
  }
  return table;
}

void describe_peak(std::string_view owner, const Peak& peak, size_t most_tensors, const Room& room,
                   Document& document) {
  const std::span tensors = std::span(peak.largest).first(std::min(peak.largest.size(), most_tensors));
  const std::string module = peak.module.empty() ? "" : " in " + shorten(peak.module, room.path_width);
  const std::string workspace =
      peak.workspace_bytes == Bytes() ? "" : fmt::format(" and {} of workspace", format_size(peak.workspace_bytes));
  document.field("peak",
                 fmt::format("{} has {} of live activations{} at {}{}", owner, format_size(peak.live_bytes), workspace,
                             shorten(peak.node, room.name_width), module),
                 Tone::kPlain);
  Table table{{{"live tensor"}, {"dtype and shape"}, {"size", kRight}, {"share", kRight}}};
  for (const LiveTensor& tensor : tensors) {
    const std::optional<double> share = share_of(tensor.bytes, peak.live_bytes);
    table.rows.push_back({shorten(tensor.name, room.name_width), shorten(describe_tensor_type(tensor), room.name_width),
                          size_cell(tensor.bytes), share ? fmt::format("{:.0f}%", 100 * *share) : ""});
  }
  if (!tensors.empty()) document.table(table);
}

}  // namespace

void describe_optimal_cuts(const OptimalCuts& cuts, const GraphResult& graph, const Room& room, Document& document) {
  if (cuts.subgraphs.empty()) return document.field("optimal", "no cuts between these targets fit", Tone::kWarning);
  document.field(
      "optimal",
      fmt::format("{} with {} across the cuts, against {} with {} for even cuts; llm-compressor takes only even cuts",
                  format_count(std::ssize(cuts.subgraphs), "subgraph"), format_size(cuts.crossing_bytes),
                  format_count(cuts.even_subgraphs), format_size(cuts.even_crossing_bytes)),
      Tone::kPlain);
  Table table = optimal_cut_table(cuts, graph, room);
  const bool is_cut = table.rows.size() > room.subgraph_rows;
  if (is_cut) table.rows.resize(room.subgraph_rows);
  document.table(table);
  if (is_cut) document.remark("'fxfit partition' lists the rest");
}

std::string size_cell(Bytes bytes) {
  return bytes.known() || bytes.at_least() == 0 ? format_size(bytes) : ">= " + format_size(bytes.at_least());
}

Cell headroom_cell(Bytes need, int64_t budget) {
  constexpr int64_t kTightFraction = 20;
  if (need.at_least() > budget) return {"short by " + size_cell(excess(need, Bytes(budget))), Tone::kBad};
  if (!need.known()) return {"unknown", Tone::kBad};
  const int64_t left = budget - need.at_least();
  return {format_size(left), left < budget / kTightFraction ? Tone::kWarning : Tone::kGood};
}

void describe_memory(const GraphResult& graph, const Settings& settings, const Room& room, Document& document) {
  document.field("targets", describe_targets(graph, settings, room), Tone::kPlain);
  const Bytes unread = graph.unread_weight_bytes;
  if (!unread.known() || unread.at_least() > graph.weight_bytes.at_least() / kNotableUnreadFraction) {
    document.field("unread", format_size(unread) + " of weights, counted for the whole model and the host",
                   Tone::kPlain);
  }
  if (settings.calibration != Calibration::kNone) {
    document.field("calibration",
                   fmt::format("{}, {}{}", spelling(settings.calibration), format_count(settings.samples, "sample"),
                               settings.offload_hessians ? ", Hessians offloaded" : ""),
                   Tone::kPlain);
  }
  const SubgraphRows rows =
      room.subgraph_rows == kAll ? unfolded_subgraphs(graph) : fold_subgraphs(graph, settings, room.subgraph_rows);
  NeedTables tables(graph, settings, room);
  for (const SubgraphRow& row : rows.shown) tables.add(row);
  tables.add_whole_model();
  document.table(tables.needs());
  if (tables.host_is_short()) document.remark("! marks a need that is not within --host-memory");
  if (rows.members_differ) document.remark("a row of several subgraphs shows its largest");
  if (!rows.hidden.empty()) document.remark(describe_hidden(rows.hidden, graph, settings));
  if (const Table* parts = tables.parts()) document.table(*parts);
  if (graph.optimal_cuts) describe_optimal_cuts(*graph.optimal_cuts, graph, room, document);
}

void describe_worst_peak(const GraphResult& graph, const Settings& settings, const Room& room, Document& document) {
  const auto describe = [&](std::string_view owner, const Peak* peak, std::optional<bool> fits) {
    if (peak == nullptr || peak->live_bytes.at_least() == 0) return;
    describe_peak(owner, *peak, settings.device && fits != true ? room.tensors : 0, room, document);
  };
  if (settings.residency == Residency::kWhole) {
    return describe("the whole model", graph.whole_model.peak.get(), graph.whole_model.fits);
  }
  const auto worst = std::ranges::max_element(graph.subgraphs, {}, [](const SubgraphResult& subgraph) {
    return std::tuple(subgraph.peak != nullptr, subgraph.fits != true, subgraph.device.total().at_least());
  });
  if (worst == graph.subgraphs.end()) return;
  describe(fmt::format("subgraph {}", worst - graph.subgraphs.begin()), worst->peak.get(), worst->fits);
}

void list_subgraphs(const GraphResult& graph, Document& document) {
  const auto list = [&](std::string_view label, Range names) {
    std::string text;
    for (StringId name : graph.names(names)) text.append(text.empty() ? "" : ", ").append(graph.strings[name]);
    if (!names.empty()) document.field(label, text, Tone::kPlain);
  };
  for (size_t index = 0; index < graph.subgraphs.size(); ++index) {
    const SubgraphResult& subgraph = graph.subgraphs[index];
    document.heading(fmt::format("Subgraph {}", index), format_count(subgraph.nodes.size(), "node"));
    list("targets", subgraph.targets);
    list("inputs", subgraph.inputs);
    list("outputs", subgraph.outputs);
    list("consumed", subgraph.consumed);
    list("nodes", subgraph.nodes);
    if (subgraph.peak) describe_peak("it", *subgraph.peak, kAll, {}, document);
  }
}

}  // namespace fxfit
