#include <absl/container/flat_hash_set.h>
#include <unistd.h>

#include <array>

#include "cli/commands/bindings.h"
#include "cli/commands/check_file.h"
#include "cli/commands/commands.h"
#include "cli/commands/comparison.h"
#include "cli/io/output.h"
#include "cli/io/parallel.h"
#include "cli/io/stopwatch.h"
#include "fxfit/core/error.h"
#include "fxfit/core/text.h"
#include "fxfit/core/units.h"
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

void note_skipped(const std::string& path, const std::string& reason, Report& report, const Log& log) {
  ++report.skipped_files;
  const std::string message = fmt::format("{}: skipped: {}", path, reason);
  // Someone expects a file with such a name to be checked.
  if (path.ends_with(".pt2") || path.ends_with(".onnx")) return report.warnings.push_back(message);
  log.detail(message);
}

// An earlier output that lies in a folder is skipped, and may be replaced.
std::vector<std::string> read_from_folders(const std::vector<InputFile>& files,
                                           const std::vector<FileResult>& results) {
  std::vector<std::string> paths;
  for (size_t index = 0; index < files.size(); ++index) {
    if (!files[index].was_named && !results[index].skipped_because) paths.push_back(files[index].path);
  }
  return paths;
}

void require_bindings_among(const std::vector<InputFile>& files, const std::vector<FileResult>& results,
                            const Settings& settings) {
  std::vector<BindableNames> names;
  std::vector<std::string_view> paths;
  for (size_t index = 0; index < files.size(); ++index) {
    names.insert(names.end(), results[index].bindable.begin(), results[index].bindable.end());
    if (!results[index].bindable.empty()) paths.emplace_back(files[index].path);
  }
  with_file_named(list_some(paths), [&] { require_bindings(settings, names); });
}

Report gather(const std::vector<InputFile>& files, std::vector<FileResult> results, const Options& options,
              const Log& log) {
  Report report{.settings = options.settings};
  size_t kernels = 0;
  for (const FileResult& result : results) kernels += result.kernels.size();
  report.kernels.reserve(kernels);
  absl::flat_hash_set<std::string> seen_kernels;
  for (size_t index = 0; index < files.size(); ++index) {
    FileResult result = std::move(results[index]);
    if (result.skipped_because) note_skipped(files[index].path, *result.skipped_because, report, log);
    for (GraphResult& graph : result.graphs) report.graphs.push_back(std::move(graph));
    for (size_t kernel = 0; kernel < result.kernels.size(); ++kernel) {
      std::optional<std::string>& identity = result.kernel_identities[kernel];
      if (identity && !seen_kernels.insert(std::move(*identity)).second) {
        ++report.duplicate_kernels;
      } else {
        report.kernels.push_back(std::move(result.kernels[kernel]));
      }
    }
    for (double Timings::*phase :
         {&Timings::load, &Timings::partition, &Timings::memory, &Timings::schemas, &Timings::kernels}) {
      report.timings.*phase += result.timings.*phase;
    }
  }
  return report;
}

[[noreturn]] void fail_with_nothing_found(const Options& options, const Report& report) {
  const std::vector<std::string_view> paths(options.paths.begin(), options.paths.end());
  const Command command = options.command;
  fail("{}: no {} found{}", list_some(paths),
       command == Command::kCheck     ? "graph or kernel"
       : command == Command::kKernels ? "kernel"
                                      : "graph",
       report.skipped_files == 0
           ? ""
           : fmt::format("; --verbose says why it skipped {}", format_count(report.skipped_files, "file")));
}

void write_report(const Report& report, const Options& options, const Log& log) {
  for (const GraphResult& graph : report.graphs) {
    for (const std::string& warning : graph.warnings) log.warning(graph.path + ": " + warning);
  }
  for (const std::string& warning : report.warnings) log.warning(warning);
  write_to_file(options.junit, [&](Sink& sink) { write_junit_report(report, sink); });
  write_to_file(options.markdown, [&](Sink& sink) { write_markdown_report(report, sink); });
  write_to_file(options.html, [&](Sink& sink) { write_html_report(report, sink); });
  write_to_stdout([&](Sink& sink) {
    if (options.json) return write_json_report(report, sink);
    write_text_report(report, {.colour = stdout_takes_colour(), .detail = detail_for(options.command)}, sink);
  });
}

}  // namespace

Outcome run_check(const Options& options, const Log& log) {
  Stopwatch stopwatch;
  const std::vector<InputFile> files = list_input_files(options.paths);
  std::vector<std::string> inputs = options.paths;
  inputs.insert(inputs.end(), {options.baseline, options.config, options.recipe});
  const std::array outputs{options.junit, options.markdown, options.html};
  refuse_overwriting(outputs, inputs);
  const Baseline baseline(options);

  std::vector<FileResult> results(files.size());
  run_in_parallel(files.size(), options.jobs, !options.quiet && isatty(STDERR_FILENO) != 0,
                  [&](size_t index) { results[index] = check_file(files[index], options); });
  refuse_overwriting(outputs, read_from_folders(files, results));
  require_bindings_among(files, results, options.settings);
  Report report = gather(files, std::move(results), options, log);
  if (report.graphs.empty() && report.kernels.empty()) fail_with_nothing_found(options, report);

  judge(report);
  baseline.compare(report);
  report.timings.total = stopwatch.lap();
  write_report(report, options, log);
  return report.verdict == Verdict::kFail ? Outcome::kFailed : Outcome::kPassed;
}

}  // namespace fxfit
