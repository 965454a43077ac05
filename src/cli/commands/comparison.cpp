#include "cli/commands/comparison.h"

#include <algorithm>
#include <iterator>

#include "cli/io/file_errors.h"
#include "fxfit/core/error.h"
#include "fxfit/read/input_bytes.h"
#include "fxfit/read/stored_report.h"
#include "fxfit/report/diff_report.h"
#include "fxfit/report/json_report.h"

namespace fxfit {
namespace {

// Through its JSON, so that --baseline and diff cannot disagree.
StoredReport as_stored(const Report& report) {
  std::string json;
  Sink sink([&](std::string_view chunk) { json += chunk; });
  write_json_report(report, sink);
  return read_stored_report(PaddedText::of(json));
}

}  // namespace

StoredReport load_stored_report(const std::string& path) {
  StoredReport report;
  with_file_named(path, [&] { report = read_stored_report(InputBytes(path).text()); });
  return report;
}

Baseline::Baseline(const Options& options) : limit_(options.max_growth) {
  if (!options.baseline.empty()) stored_ = load_stored_report(options.baseline);
  if (limit_ && !stored_) fail("--max-growth needs a report to compare with; give --baseline OLD.json");
}

void Baseline::compare(Report& report) const {
  if (!stored_) return;
  const ReportDiff& diff = report.baseline.emplace(diff_reports(*stored_, as_stored(report), limit_));
  std::ranges::move(diff_failures(diff), std::back_inserter(report.failures));
  std::ranges::move(diff_warnings(diff), std::back_inserter(report.warnings));
  if (limit_) report.verdict = report.failures.empty() ? Verdict::kPass : Verdict::kFail;
}

}  // namespace fxfit
