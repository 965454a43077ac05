#include "fxfit/cli/run.h"

#include <malloc.h>

#include <climits>
#include <csignal>
#include <exception>

#include "cli/commands/commands.h"
#include "cli/io/output.h"
#include "cli/options/command_line.h"
#include "fxfit/report/text_report.h"

namespace fxfit {
namespace {

constexpr int kExitPassed = 0;
constexpr int kExitFailed = 1;
constexpr int kExitBadUsageOrInput = 2;

// Fresh pages cost a quarter of a large check. With this, the analyses and the next file reuse what a parser freed.
void keep_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
#endif
}

Outcome run_command(const Options& options) {
  const Log log(options.quiet, options.verbose);
  for (const std::string& warning : options.warnings) log.warning(warning);
  switch (options.command) {
    case Command::kDevices:
      write_to_stdout(options.json ? write_devices_json : write_devices_text);
      return Outcome::kPassed;
    case Command::kPlan: return run_plan(options, log);
    case Command::kDiff: return run_diff(options, log);
    default: return run_check(options, log);
  }
}

}  // namespace

int run(int argc, const char* const* argv) {
  std::signal(SIGPIPE, SIG_IGN);  // A closed pipe shows as an error from write() instead.
  keep_freed_memory();
  try {
    const std::variant<Options, std::string> request = parse_command_line(argc, argv);
    if (const auto* options = std::get_if<Options>(&request)) {
      return run_command(*options) == Outcome::kPassed ? kExitPassed : kExitFailed;
    }
    write_to_stdout([&](Sink& sink) { sink.write(std::get<std::string>(request)); });
    return kExitPassed;
  } catch (const std::exception& error) {
    Log().error(error.what());
    return kExitBadUsageOrInput;
  }
}

}  // namespace fxfit
