#include "cli/commands/commands.h"
#include "cli/commands/comparison.h"
#include "cli/io/output.h"
#include "fxfit/report/diff_report.h"

namespace fxfit {

Outcome run_diff(const Options& options, const Log& log) {
  const StoredReport old = load_stored_report(options.paths.front());
  const ReportDiff diff = diff_reports(old, load_stored_report(options.paths.back()), options.max_growth);

  for (const std::string& warning : diff_warnings(diff)) log.warning(warning);
  write_to_file(options.markdown, [&](Sink& sink) { write_diff_markdown(diff, sink); });
  if (!is_standard_output(options.markdown)) {
    write_to_stdout([&](Sink& sink) {
      options.json ? write_diff_json(diff, sink) : write_diff_text(diff, stdout_takes_colour(), sink);
    });
  }
  return diff.passes() ? Outcome::kPassed : Outcome::kFailed;
}

}  // namespace fxfit
