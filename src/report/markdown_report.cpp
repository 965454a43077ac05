#include "fxfit/report/markdown_report.h"

#include "sections.h"
#include "wording.h"

namespace fxfit {
namespace {

void describe_warnings(const Report& report, const Room& room, Document& document) {
  std::vector<std::pair<std::string, std::string_view>> warnings;
  warnings.reserve(report.warnings.size());
  for (const std::string& warning : report.warnings) warnings.emplace_back("this run", warning);
  for (const GraphResult& graph : report.graphs) {
    for (const std::string& warning : graph.warnings) warnings.emplace_back(graph_title(graph), warning);
  }
  if (warnings.empty()) return;
  document.heading("Warnings", "");
  const size_t shown = std::min(warnings.size(), room.list_items);
  for (const auto& [owner, warning] : std::span(warnings).first(shown)) {
    document.entry(shorten(owner, room.path_width), "", shorten(warning, room.message_width));
  }
  if (shown < warnings.size()) document.remark(fmt::format("and {} more", warnings.size() - shown));
}

}  // namespace

// What matters most comes first, since the end is what a full comment loses.
void write_markdown_report(const Report& report, Sink& sink) {
  MarkdownDocument document(sink);
  document.verdict(report.verdict, verdict_sentence(report));
  describe_failures(report, kCommentRoom, document);
  describe_graphs(report, kCommentRoom, document);
  describe_kernels(report, kCommentRoom, document);
  describe_warnings(report, kCommentRoom, document);
  document.finish();
}

}  // namespace fxfit
