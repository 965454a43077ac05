#include "cli/commands/bindings.h"
#include "cli/commands/commands.h"
#include "cli/io/input_files.h"
#include "cli/io/output.h"
#include "fxfit/core/error.h"
#include "fxfit/read/input_bytes.h"
#include "fxfit/read/load.h"
#include "fxfit/report/plan_report.h"

namespace fxfit {

Outcome run_plan(const Options& options, const Log& log) {
  const std::string& path = options.paths.front();
  PlanResult result;
  with_file_named(path, [&] {
    const std::vector<Graph> graphs = load(InputBytes(path)).graphs;
    if (graphs.size() != 1) fail("plan takes one graph, and it holds {}", graphs.size());
    require_bindings(options.settings, std::vector{bindable_names(graphs.front())});
    result = options.maximize ? maximize(graphs.front(), options.settings, options.keeps, *options.maximize)
                              : find_plan(graphs.front(), options.settings, options.keeps);
  });
  result.checked.path = path;
  for (const std::string& warning : result.warnings) log.warning(fmt::format("{}: {}", path, warning));
  write_to_stdout([&](Sink& sink) {
    options.json ? write_plan_json(result, sink) : write_plan_text(result, stdout_takes_colour(), sink);
  });
  return result.fits ? Outcome::kPassed : Outcome::kFailed;
}

}  // namespace fxfit
