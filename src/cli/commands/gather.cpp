#include "cli/commands/gather.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <iterator>

#include "cli/commands/bindings.h"
#include "cli/io/file_errors.h"
#include "cli/io/stopwatch.h"
#include "cli/options/idle_options.h"
#include "fxfit/analysis/program_check.h"
#include "fxfit/core/error.h"
#include "fxfit/core/text.h"
#include "fxfit/core/units.h"

namespace fxfit {
namespace {

template <class Item>
void append(std::vector<Item>& items, std::vector<Item> more) {
  if (items.empty()) return items.swap(more);
  std::ranges::move(more, std::back_inserter(items));
}

std::string_view wanted_by(Command command) {
  return command == Command::kCheck ? "graph or kernel" : command == Command::kKernels ? "kernel" : "graph";
}

// Joins the files' results in their order.
class Gatherer {
 public:
  Gatherer(const Options& options, const Log& log)
      : options_(options), log_(log), report_{.settings = options.settings} {}

  void add(const InputFile& file, FileResult result) {
    account_for(file, result);
    if (!result.graphs.empty() || !result.programs.empty()) sized_paths_.emplace_back(file.path);
    found_.models = found_.models || !file.exported.empty();
    append(report_.graphs, std::move(result.graphs));
    append(programs_, std::move(result.programs));
    append(bindable_, std::move(result.bindable));
    const auto is_copy = [&](const KernelResult& kernel) {
      return kernel.identity && !seen_kernels_.insert(*kernel.identity).second;
    };
    report_.duplicate_kernels += static_cast<int64_t>(std::erase_if(result.kernels, is_copy));
    append(report_.kernels, std::move(result.kernels));
    for (double Timings::*phase :
         {&Timings::load, &Timings::partition, &Timings::memory, &Timings::schemas, &Timings::kernels}) {
      report_.timings.*phase += result.timings.*phase;
    }
  }

  Report finish() && {
    found_.graphs = !report_.graphs.empty();
    found_.kernels = !report_.kernels.empty();
    found_.programs = !programs_.empty();
    if (!found_.graphs && !found_.kernels && (!found_.programs || options_.command == Command::kKernels))
      fail_with_nothing_found();
    add_programs();
    with_file_named(list_some(sized_paths_), [&] { require_bindings(options_.settings, bindable_); });
    append(report_.warnings, idle_option_warnings(options_, found_));
    return std::move(report_);
  }

 private:
  void account_for(const InputFile& file, const FileResult& result) {
    if (result.skipped) {
      ++report_.skipped_files;
      log_.detail(fmt::format("{}: skipped: {}", file.path, result.skipped->reason));
      if (result.skipped->may_hide_input)
        report_.findings.emplace_back(SkippedUnread{file.path, result.skipped->reason});
    } else if (file.was_named && result.graphs.empty() && result.kernels.empty() && result.programs.empty()) {
      report_.warnings.push_back(
          fmt::format("{}: skipped: it holds no {}; `fxfit check` judges it", file.path, wanted_by(options_.command)));
    }
  }

  void add_programs() {
    Stopwatch stopwatch;
    std::vector<ProgramResult> results = check_programs(programs_, options_.settings, report_.kernels);
    report_.timings.memory += stopwatch.lap();
    if (options_.command == Command::kKernels) return;
    if (found_.graphs || is_typed("dim") || is_typed("shape")) {  // A config file's sizes may be meant for graphs.
      for (const ProgramResult& program : results) {
        BindableNames& names = bindable_.emplace_back();
        for (const auto& [symbol, size] : program.dims) names.symbols.push_back(symbol);
      }
    }
    report_.programs = std::move(results);
  }

  [[nodiscard]] bool is_typed(std::string_view option) const { return std::ranges::count(options_.typed, option) > 0; }

  [[noreturn]] void fail_with_nothing_found() const {
    const std::vector<std::string_view> paths(options_.paths.begin(), options_.paths.end());
    fail("{}: no {} found{}", list_some(paths), wanted_by(options_.command),
         report_.skipped_files == 0
             ? ""
             : fmt::format("; --verbose says why it skipped {}", format_count(report_.skipped_files, "file")));
  }

  const Options& options_;
  const Log& log_;
  Report report_;
  Found found_;
  std::vector<Program> programs_;
  std::vector<BindableNames> bindable_;
  std::vector<std::string_view> sized_paths_;
  absl::flat_hash_set<std::string> seen_kernels_;
};

}  // namespace

Report gather(const std::vector<InputFile>& files, std::vector<FileResult> results, const Options& options,
              const Log& log) {
  Gatherer gatherer(options, log);
  for (size_t index = 0; index < files.size(); ++index) gatherer.add(files[index], std::move(results[index]));
  return std::move(gatherer).finish();
}

}  // namespace fxfit
