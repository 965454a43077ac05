#include "cli/commands/bindings.h"
#include "cli/commands/commands.h"
#include "cli/inputs/models.h"
#include "cli/io/file_errors.h"
#include "cli/io/output.h"
#include "cli/options/idle_options.h"
#include "fxfit/core/error.h"
#include "fxfit/report/plan_report.h"

namespace fxfit {

Outcome run_plan(const Options& options, const Log& log) {
  const std::string& path = options.paths.front();
  const std::vector<InputFile> files = resolve_inputs(options, log);
  PlanResult result;
  with_file_named(path, [&] {
    if (files.size() != 1 || !files.front().was_named)
      fail("plan takes one graph or model, and it is a folder with no model's config.json, or with graphs or kernels");
    const std::vector<Graph> graphs = std::get<Contents>(read_input_file(files.front())).graphs;
    if (graphs.size() != 1) fail("plan takes one graph, and it holds {}", graphs.size());
    require_bindings(options.settings, std::vector{bindable_names(graphs.front())});
    result = options.maximize ? maximize(graphs.front(), options.settings, options.keeps, *options.maximize)
                              : find_plan(graphs.front(), options.settings, options.keeps);
  });
  result.checked.path = path;
  for (const std::string& warning : plan_warnings(result)) log.warning(fmt::format("{}: {}", path, warning));
  const Found found{.graphs = true, .models = !files.front().exported.empty()};
  for (const std::string& warning : idle_option_warnings(options, found)) log.warning(warning);
  std::vector<std::string> input{path.starts_with('-') && path != "-" ? "./" + path : path};
  input.insert(input.end(), options.export_words.begin(), options.export_words.end());
  write_to_stdout([&](Sink& sink) {
    options.json ? write_plan_json(result, input, sink) : write_plan_text(result, input, stdout_takes_colour(), sink);
  });
  return result.fits ? Outcome::kPassed : Outcome::kFailed;
}

}  // namespace fxfit
