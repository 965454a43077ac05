#include <unistd.h>

#include <algorithm>
#include <array>

#include "cli/commands/check_file.h"
#include "cli/commands/commands.h"
#include "cli/commands/comparison.h"
#include "cli/commands/gather.h"
#include "cli/inputs/models.h"
#include "cli/io/output.h"
#include "cli/io/parallel.h"
#include "cli/io/stopwatch.h"
#include "fxfit/report/html_report.h"
#include "fxfit/report/json_report.h"
#include "fxfit/report/junit_report.h"
#include "fxfit/report/markdown_report.h"
#include "fxfit/report/text_report.h"
#include "fxfit/report/verdict.h"

namespace fxfit {
namespace {

Detail detail_for(Command command) {
  switch (command) {
    case Command::kPartition: return Detail::kPartition;
    case Command::kSchemas: return Detail::kSchemas;
    case Command::kKernels: return Detail::kKernels;
    default: return Detail::kSummary;
  }
}

void write_report(const Report& report, const Options& options, const Log& log) {
  for (const std::string& warning : all_warnings(report)) log.warning(warning);
  write_to_file(options.junit, [&](Sink& sink) { write_junit_report(report, sink); });
  write_to_file(options.markdown, [&](Sink& sink) { write_markdown_report(report, sink); });
  write_to_file(options.html, [&](Sink& sink) { write_html_report(report, sink); });
  if (std::ranges::any_of(std::array{options.junit, options.markdown, options.html}, is_standard_output)) return;
  write_to_stdout([&](Sink& sink) {
    if (options.json) return write_json_report(report, sink);
    write_text_report(report, {.colour = stdout_takes_colour(), .detail = detail_for(options.command)}, sink);
  });
}

}  // namespace

Outcome run_check(const Options& options, const Log& log) {
  Stopwatch stopwatch;
  const Baseline baseline(options);
  const std::vector<InputFile> files = resolve_inputs(options, log);

  std::vector<FileResult> results(files.size());
  run_in_parallel(files.size(), options.jobs, !options.quiet && isatty(STDERR_FILENO) != 0,
                  [&](size_t index) { results[index] = check_file(files[index], options); });
  Report report = gather(files, std::move(results), options, log);
  judge(report);
  baseline.compare(report);
  report.timings.total = stopwatch.lap();
  write_report(report, options, log);
  return report.verdict == Verdict::kFail ? Outcome::kFailed : Outcome::kPassed;
}

}  // namespace fxfit
