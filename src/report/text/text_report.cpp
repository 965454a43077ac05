#include "fxfit/report/text_report.h"

#include "fxfit/core/units.h"
#include "report/findings/wording.h"
#include "report/sections/sections.h"

namespace fxfit {
namespace {

// About 100 columns and 50 lines, shared among what the report has.
Room one_screen(const Report& report) {
  const bool is_shared = report.graphs.size() + (report.kernels.empty() ? 0 : 1) + (report.baseline ? 1 : 0) > 1;
  const bool calibrates = report.settings.calibration != Calibration::kNone;
  const bool is_tight = is_shared || calibrates;
  return {.graphs = report.kernels.empty() && !calibrates ? 2U : 1U,
          .file_rows = report.kernels.empty() ? 20U : 10U,
          .subgraph_rows = is_tight ? 6U : 10U,
          .tensors = is_tight ? 3U : 5U,
          .fallbacks = report.graphs.empty() ? 8U : 2U,
          .failures = is_shared ? 2U : 3U,
          .changes = 6,
          .list_items = 4,
          .name_width = 44,
          .path_width = 64,
          .message_width = 480};
}

void describe_results(const Report& report, Detail detail, const Room& summary_room, Document& document) {
  if (detail == Detail::kSummary) {
    describe_graphs(report, summary_room, document);
    return describe_kernels(report, summary_room, document);
  }
  if (detail == Detail::kKernels) return list_kernels(report, document);
  const Room everything;
  for (const GraphResult& graph : report.graphs) {
    describe_inputs(graph, everything, document);
    if (detail == Detail::kSchemas) {
      document.field("inputs", list_shortened(graph.signature.inputs, kAll, kAll), Tone::kPlain);
      describe_schemas(graph, report.settings, everything, document);
      list_schemas(graph, document);
      continue;
    }
    describe_memory(graph, report.settings, everything, document);
    describe_caveats(graph, everything, document);
    list_subgraphs(graph, document);
  }
}

std::string describe_timings(const Report& report) {
  const Timings& took = report.timings;
  std::string text = fmt::format("Took {:.1f} ms: load {:.1f}", took.total, took.load);
  if (!report.graphs.empty()) {
    text += fmt::format(", partition {:.1f}, memory {:.1f}, schemas {:.1f}", took.partition, took.memory, took.schemas);
  }
  if (!report.kernels.empty()) text += fmt::format(", kernels {:.1f}", took.kernels);
  return text;
}

}  // namespace

void write_text_report(const Report& report, const TextOptions& options, Sink& sink) {
  TerminalDocument document(sink, options.colour);
  const Room room = one_screen(report);
  describe_results(report, options.detail, room, document);
  if (report.baseline) describe_diff(*report.baseline, kBaselineTitle, room, document);
  describe_failures(report, room, document);
  sink.write('\n');
  const auto aside = [&](const std::string& text) { sink.print("{}\n", paint(text, Tone::kDim, options.colour)); };
  if (report.skipped_files > 0) {
    aside(fmt::format("Skipped {} with no graph or kernel", format_count(report.skipped_files, "file")));
  }
  if (report.duplicate_kernels > 0) {
    aside(fmt::format("Left out {}", format_count(report.duplicate_kernels, "duplicate kernel")));
  }
  aside(describe_timings(report));
  document.verdict(report.verdict, verdict_sentence(report));
  sink.flush();
}

}  // namespace fxfit
