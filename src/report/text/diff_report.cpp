#include "fxfit/report/diff_report.h"

#include "fxfit/core/embedded.h"
#include "report/findings/wording.h"
#include "report/json/diff_json.h"
#include "report/sections/sections.h"

namespace fxfit {
namespace {

Verdict verdict_of(const ReportDiff& diff) {
  if (!diff.limit) return Verdict::kUnjudged;
  return diff.passes() ? Verdict::kPass : Verdict::kFail;
}

std::string sentence_of(const ReportDiff& diff) {
  std::string growth = diff.limit ? growth_clause(diff) : "give --max-growth 5%, or a size, for a verdict";
  if (diff.verdict_before == diff.verdict_after) return growth;
  return fmt::format("{}; the reports' own verdict went from {} to {}", growth, shorten(diff.verdict_before, 20),
                     shorten(diff.verdict_after, 20));
}

}  // namespace

void write_diff_text(const ReportDiff& diff, bool colour, Sink& sink) {
  TerminalDocument document(sink, colour);
  describe_diff(diff, "Changes", {.changes = 14, .name_width = 40}, document);
  sink.write('\n');
  document.verdict(verdict_of(diff), sentence_of(diff));
  sink.flush();
}

void write_diff_json(const ReportDiff& diff, Sink& sink) {
  JsonWriter json(sink);
  json.object([&] {
    json.member("report_version", kReportVersion);
    json.member("tool_version", tool_version());
    json.member("verdict", spelling(verdict_of(diff)));
    write_failures(diff_failures(diff), json);
    json.member("warnings", diff_warnings(diff));
    write_diff_members(diff, json);
  });
  json.finish();
}

void write_diff_markdown(const ReportDiff& diff, Sink& sink) {
  MarkdownDocument document(sink);
  document.verdict(verdict_of(diff), sentence_of(diff));
  describe_diff(diff, "Changes", kCommentRoom, document);
  describe_warnings(diff_warnings(diff), kCommentRoom, document);
  document.finish();
}

}  // namespace fxfit
