#include <algorithm>
#include <set>

#include "fxfit/core/units.h"
#include "report/findings/subgraph_rows.h"
#include "report/findings/wording.h"
#include "report/sections/sections.h"

namespace fxfit {
namespace {

std::string_view format_title(std::string_view format) {
  if (format == "export") return "torch.export program";
  return format == "onnx" ? "ONNX model" : "plain FX graph";
}

std::string describe_sizes(const GraphResult& graph, const Room& room) {
  std::vector<std::string> shapes;
  shapes.reserve(graph.shapes.size());
  for (const InputShape& shape : graph.shapes) shapes.push_back(describe_shape(shape));
  std::vector<std::string> dims;
  dims.reserve(graph.dims.size());
  for (const SymbolSize& dim : graph.dims) {
    dims.push_back(fmt::format("{}={}", dim.name, dim.size ? std::to_string(*dim.size) : "?"));
  }
  const std::string text = shapes.empty() ? "none given" : list_shortened(shapes, room.list_items, room.name_width);
  return dims.empty() ? text : fmt::format("{} ({})", text, list_shortened(dims, room.list_items, room.name_width));
}

void describe_unmodelled(const std::vector<std::string>& operators, const Room& room, Document& document) {
  if (operators.empty()) return;
  document.field(
      "unmodelled",
      list_shortened(operators, room.list_items, room.path_width) + "; assumed to allocate only their outputs",
      Tone::kWarning);
}

// One graph's row among many.
struct FileRow {
  const GraphResult* graph;
  Bytes need;  // Of what is judged: the largest subgraph, or the whole model.
  bool fails = false;
};

FileRow file_row(const GraphResult& graph, const Settings& settings) {
  FileRow row{&graph};
  for (const SubgraphResult& subgraph : graph.subgraphs) {
    row.need = larger(row.need, subgraph.device.total());
    row.fails = row.fails || misses_a_budget(subgraph, settings);
  }
  if (settings.residency == Residency::kWhole) {
    row.need = graph.whole_model.device.total();
    row.fails = row.fails || (settings.device && graph.whole_model.fits != true);
  }
  return row;
}

Table file_table(std::span<const FileRow> rows, const Settings& settings, const Room& room) {
  constexpr size_t kSizesWidth = 20;
  const std::optional<int64_t> budget = settings.device_budget();
  Table table{{{"file"},
               {"first input"},
               {"subgraphs", Align::kRight},
               {settings.residency == Residency::kWhole ? "whole model" : "largest", Align::kRight}}};
  if (budget) table.columns.push_back({"headroom", Align::kRight});
  for (const FileRow& row : rows) {
    const GraphResult& graph = *row.graph;
    table.rows.push_back({{shorten(graph_title(graph), room.name_width), row.fails ? Tone::kBad : Tone::kPlain},
                          graph.shapes.empty() ? "" : shorten(describe_shape(graph.shapes.front()), kSizesWidth),
                          format_count(std::ssize(graph.subgraphs)),
                          size_cell(row.need)});
    if (budget) table.rows.back().push_back(headroom_cell(row.need, *budget));
  }
  return table;
}

void describe_many_graphs(const Report& report, const Room& room, Document& document) {
  std::vector<FileRow> rows;
  std::set<std::string> unmodelled;
  for (const GraphResult& graph : report.graphs) {
    rows.push_back(file_row(graph, report.settings));
    unmodelled.insert(graph.unmodelled_ops.begin(), graph.unmodelled_ops.end());
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const FileRow& row) { return std::pair(row.fails, row.need.at_least()); });
  const size_t shown = std::min(rows.size(), room.file_rows);
  document.heading("Graphs", fmt::format("{} in all; check one alone for its subgraphs, schemas and notes",
                                         format_count(std::ssize(rows))));
  document.table(file_table(std::span(rows).first(shown), report.settings, room));
  if (const std::span rest = std::span(rows).subspan(shown); !rest.empty()) {
    const int64_t failing = std::ranges::count(rest, true, &FileRow::fails);
    document.remark(fmt::format("and {}{}", format_count(std::ssize(rest), "more graph"),
                                failing == 0 ? "" : fmt::format(", {} of them failing", format_count(failing))));
  }
  describe_unmodelled({unmodelled.begin(), unmodelled.end()}, room, document);
}

}  // namespace

void describe_each(std::string_view label, const std::vector<std::string>& sentences, Tone tone, const Room& room,
                   Document& document) {
  const size_t shown = std::min(sentences.size(), room.list_items);
  for (size_t index = 0; index < shown; ++index) {
    document.field(label, shorten(sentences[index], room.message_width), tone);
  }
  if (shown < sentences.size()) {
    document.field(label, fmt::format("and {} more, which --json lists", sentences.size() - shown), Tone::kDim);
  }
}

void describe_inputs(const GraphResult& graph, const Room& room, Document& document) {
  document.heading(shorten(graph_title(graph), room.path_width), format_title(format_name(graph.format)));
  document.field("sizes", describe_sizes(graph, room), Tone::kPlain);
  if (!graph.signature.outputs.empty()) {
    document.field("outputs", list_shortened(graph.signature.outputs, room.list_items, room.name_width), Tone::kPlain);
  }
}

void describe_caveats(const GraphResult& graph, const Room& room, Document& document) {
  describe_unmodelled(graph.unmodelled_ops, room, document);
  describe_each("unknown", sentences(graph, Severity::kUnknown), Tone::kWarning, room, document);
  describe_each("note", sentences(graph, Severity::kNote), Tone::kPlain, room, document);
}

void describe_schemas(const GraphResult& graph, const Settings& settings, const Room& room, Document& document) {
  const SchemaSummary& schemas = graph.schemas;
  document.field("schemas",
                 fmt::format("{} distinct in {} ({} key)", format_count(std::ssize(schemas.entries)),
                             format_count(schemas.calls, "operator call"), spelling(settings.schema_key)),
                 Tone::kPlain);
  std::vector<std::string> attention;
  for (const SchemaEntry& entry : schemas.entries) {
    if (!entry.label.empty())
      attention.push_back(fmt::format("{} in {}", entry.label, format_count(entry.count, "call")));
  }
  if (!attention.empty())
    document.field("attention", list_shortened(attention, room.list_items, room.path_width), Tone::kPlain);
}

void list_schemas(const GraphResult& graph, Document& document) {
  Table table{{{"calls", Align::kRight}, {"operator"}, {"arguments"}}};
  for (const SchemaEntry& entry : graph.schemas.entries) {
    table.rows.push_back({format_count(entry.count), entry.op,
                          entry.label.empty() ? entry.arguments : entry.label + ": " + entry.arguments});
  }
  if (!table.rows.empty()) document.table(table);
}

void describe_graphs(const Report& report, const Room& room, Document& document) {
  if (report.graphs.size() > room.graphs) return describe_many_graphs(report, room, document);
  for (const GraphResult& graph : report.graphs) {
    describe_inputs(graph, room, document);
    describe_schemas(graph, report.settings, room, document);
    describe_memory(graph, report.settings, room, document);
    describe_worst_peak(graph, report.settings, room, document);
    describe_caveats(graph, room, document);
  }
}

}  // namespace fxfit
