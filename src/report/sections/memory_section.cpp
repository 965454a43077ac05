#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "fxfit/core/units.h"
#include "fxfit/model/recipe.h"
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

std::string describe_calibration(const Settings& settings) {
  return fmt::format("{}, {}{}{}", settings.recipe ? settings.recipe->path : spelling(settings.calibration),
                     format_count(settings.samples, "sample"), settings.offload_hessians ? ", Hessians offloaded" : "",
                     settings.ranks > 1 ? ", " + format_count(settings.ranks, "rank") : "");
}

// What subgraphs and the whole model allocate at their worst, by its parts.
class NeedTable {
 public:
  explicit NeedTable(const Settings& settings) : settings_(settings) {
    table_.columns = {{"subgraph"}, {"targets"}, {"weights", kRight}};
    table_.columns.push_back({settings.calibrates() ? "calibration" : "activations", kRight});
    table_.columns.push_back({"device need", kRight});
    // The allocator's extra is worked out for the run alone.
    if (settings.device)
      table_.columns.push_back({settings.allocator == Allocator::kNone ? "headroom" : "fits", kRight});
  }

  void add(std::string indices, std::string label, const DeviceSplit& split, std::optional<bool> fits, bool is_judged) {
    std::vector<Cell>& cells = table_.rows.emplace_back();
    cells = {std::move(indices), std::move(label), size_cell(split.weights),
             size_cell(split.statistics + split.activations + split.solver), size_cell(split.total())};
    if (!settings_.device) return;
    cells.push_back(headroom_cell(split.total(), fits, settings_));
    if (settings_.allocator != Allocator::kNone && fits)
      cells.back() = *fits ? Cell("yes", Tone::kGood) : Cell("no", Tone::kBad);
    if (!is_judged) cells.back().tone = Tone::kDim;
  }

  [[nodiscard]] const Table& table() const { return table_; }

 private:
  const Settings& settings_;
  Table table_;
};

std::string describe_hidden(const std::vector<size_t>& hidden, const GraphResult& graph, const Settings& settings) {
  Bytes largest;
  int64_t missing = 0;
  for (size_t index : hidden) {
    largest = larger(largest, graph.subgraphs[index].device.total());
    missing += fails_the_device(graph, index, settings) ? 1 : 0;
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

// "bfloat16[1, 2048]", or "512 x bfloat16[1, 2048]". A recording gives no types.
std::string describe_tensor_type(const LiveTensor& tensor) {
  if (!tensor.dtype.known() && !tensor.shape) {
    return format_count(tensor.count, "tensor") + (tensor.module.empty() ? "" : " of " + tensor.module);
  }
  const std::string type = fmt::format("{}[{}]", tensor.dtype.known() ? tensor.dtype.name() : "?",
                                       tensor.shape ? fmt::to_string(fmt::join(*tensor.shape, ", ")) : "?");
  return tensor.count == 1 ? type : fmt::format("{} x {}", format_count(tensor.count), type);
}

void describe_tensors(std::string title, std::span<const LiveTensor> tensors, Bytes whole, const Room& room,
                      Document& document) {
  Table table{{{std::move(title)}, {"holds"}, {"size", kRight}, {"share", kRight}}};
  const auto add = [&](const std::string& name, const std::string& type, Bytes bytes) {
    const std::optional<double> share = share_of(bytes, whole);
    table.rows.push_back({shorten(name, room.name_width), shorten(type, room.name_width), size_cell(bytes),
                          share ? fmt::format("{:.0f}%", 100 * *share) : ""});
  };
  Bytes listed;
  for (const LiveTensor& tensor : tensors.first(std::min(tensors.size(), room.tensors))) {
    add(tensor.pass.empty() ? tensor.name : fmt::format("{} ({})", tensor.name, tensor.pass),
        describe_tensor_type(tensor), tensor.bytes);
    listed += tensor.bytes;
  }
  if (table.rows.empty()) return;
  if (const Bytes rest = excess(whole, listed); rest.at_least() > 0) add("(the rest)", "", rest);
  document.table(table);
}

void describe_peak(const Peak& peak, bool is_known, Document& document) {
  const Bytes live = is_known ? peak.live_bytes : Bytes::unknown(peak.live_bytes.at_least());
  const std::string workspace =
      peak.workspace_bytes == Bytes() ? "" : fmt::format(" and {} of workspace", format_size(peak.workspace_bytes));
  document.field("peak",
                 fmt::format("{} of live activations{} at {}{}", format_size(live), workspace, peak.node,
                             peak.module.empty() ? "" : " in " + peak.module),
                 Tone::kPlain);
  describe_tensors("live tensor", peak.largest, live, {}, document);
}

}  // namespace

void describe_optimal_cuts(const OptimalCuts& cuts, const GraphResult& graph, const Room& room, Document& document) {
  if (cuts.subgraphs.empty())
    return document.field("optimal", "found no cuts between these targets that fit", Tone::kWarning);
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

Cell headroom_cell(Bytes need, std::optional<bool> fits, const Settings& settings) {
  constexpr int64_t kTightFraction = 20;
  const int64_t room = settings.allocator_room().value_or(0);
  if (need.at_least() > room) return {"short by " + size_cell(excess(need, Bytes(room))), Tone::kBad};
  if (fits != true) return {fits ? "none" : "unknown", Tone::kBad};
  const int64_t left = room - need.at_least();
  return {format_size(left), left < room / kTightFraction ? Tone::kWarning : Tone::kGood};
}

void describe_memory(const GraphResult& graph, const Settings& settings, const Room& room, Document& document) {
  document.field("targets", describe_targets(graph, settings, room), Tone::kPlain);
  const Bytes unread = graph.unread_weight_bytes;
  if (!unread.known() || unread.at_least() > graph.weight_bytes.at_least() / kNotableUnreadFraction) {
    document.field("unread", format_size(unread) + " of weights, counted for the whole model and the host",
                   Tone::kPlain);
  }
  if (settings.calibrates())
    document.field("calibration", shorten(describe_calibration(settings), room.message_width), Tone::kPlain);
  const SubgraphRows rows =
      room.subgraph_rows == kAll ? unfolded_subgraphs(graph) : fold_subgraphs(graph, settings, room.subgraph_rows);
  const bool is_whole = settings.residency == Residency::kWhole;
  const bool is_cut = graph.run.runs_subgraphs;
  NeedTable needs(settings);
  for (const SubgraphRow& row : rows.shown) {
    const SubgraphResult& subgraph = graph.subgraphs[row.largest];
    if (!is_cut && subgraph.device.total() == Bytes()) continue;  // As with a recipe that needs no data.
    needs.add(row_indices(row), shorten(row_targets(row, graph), room.name_width), subgraph.device, subgraph.fits,
              is_cut);
  }
  needs.add("all", settings.device && !is_whole ? "whole model (not judged)" : "whole model", graph.whole_model.device,
            graph.whole_model.fits, is_whole);
  document.table(needs.table());
  if (!is_cut && settings.device) document.remark("this job does not go through the subgraphs, so they are not judged");
  const auto fits = [](const SubgraphResult& subgraph) { return subgraph.fits == true; };
  if (is_cut && graph.run.device.fits == false && std::ranges::all_of(graph.subgraphs, fits)) {
    document.remark("each subgraph would fit an empty device, but the whole run does not: see the failure below");
  }
  if (rows.members_differ) document.remark("a row of several subgraphs shows its largest");
  if (!rows.hidden.empty()) document.remark(describe_hidden(rows.hidden, graph, settings));
  if (graph.optimal_cuts) describe_optimal_cuts(*graph.optimal_cuts, graph, room, document);
}

void describe_worst_peak(const JobResult& job, const Room& room, Document& document) {
  describe_tensors("at the peak", job.run.worst.largest, job.run.worst.device.total(), room, document);
}

void list_subgraphs(const GraphResult& graph, Document& document) {
  const auto list = [&](std::string_view label, Range names) {
    std::string text;
    for (const auto name : graph.names(names))
      text.append(text.empty() ? "" : ", ").append(name_of(graph.strings, name));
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
    if (subgraph.peak) describe_peak(*subgraph.peak, subgraph.peak_activation_bytes.known(), document);
  }
}

}  // namespace fxfit
