#include "cli/commands/check_file.h"

#include "cli/io/file_errors.h"
#include "cli/io/stopwatch.h"
#include "fxfit/analysis/graph_check.h"
#include "fxfit/analysis/guard.h"
#include "fxfit/core/error.h"

namespace fxfit {
namespace {

GraphResult check_graph(Graph graph, const Options& options, Timings& timings) {
  Stopwatch stopwatch;
  GraphCheck check(std::move(graph), options.settings);
  timings.load += stopwatch.lap();
  check.count_schemas();
  timings.schemas += stopwatch.lap();
  check.partition();
  timings.partition += stopwatch.lap();
  check.measure_memory();
  timings.memory += stopwatch.lap();
  return std::move(check).finish();
}

void check_contents(Contents contents, const std::string& path, const Options& options, FileResult& result) {
  if (options.command == Command::kKernels) contents.graphs.clear();
  if (options.command == Command::kPartition || options.command == Command::kSchemas)
    contents = {.graphs = std::move(contents.graphs)};
  result.programs = std::move(contents.programs);
  for (Graph& graph : contents.graphs) {
    const std::string program = graph.program;
    try {
      result.bindable.push_back(bindable_names(graph));
      result.graphs.push_back(check_graph(std::move(graph), options, result.timings));
    } catch (const Error& error) {
      if (program.empty()) throw;
      throw worded(error).at(program);
    }
    result.graphs.back().path = path;
  }
  Stopwatch stopwatch;
  result.kernels.reserve(contents.kernels.size());
  for (KernelMeta& kernel : contents.kernels) {
    result.kernels.push_back(judge_kernel(kernel, options.settings));
    result.kernels.back().path = path;
    kernel.plan.reset();
  }
  result.timings.kernels = stopwatch.lap();
}

}  // namespace

FileResult check_file(const InputFile& file, const Options& options) {
  FileResult result;
  with_file_named(file.path, [&] {
    Stopwatch stopwatch;
    std::variant<Contents, Skipped> read = read_input_file(file);
    result.timings.load = stopwatch.lap();
    if (auto* contents = std::get_if<Contents>(&read))
      return check_contents(std::move(*contents), file.path, options, result);
    result.skipped = std::get<Skipped>(std::move(read));
  });
  return result;
}

}  // namespace fxfit
