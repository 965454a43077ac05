#include "report/verdict/jobs.h"

#include <algorithm>
#include <tuple>

#include "report/findings/program_wording.h"
#include "report/findings/wording.h"

namespace fxfit {

std::vector<JobView> jobs_by_need(const Report& report) {
  std::vector<JobView> jobs;
  jobs.reserve(report.graphs.size() + report.programs.size());
  for (const GraphResult& graph : report.graphs) {
    jobs.push_back({graph.path, graph_title(graph), &graph.run.device, &graph.run.worst, &graph});
  }
  for (const ProgramResult& program : report.programs) {
    if (program.is_judged_with_forward()) continue;
    jobs.push_back({program.path, program_place(program), &program.device, &program.worst, nullptr, &program});
  }
  for (JobView& job : jobs) {
    job.fails_device = report.settings.device && job.device->fits != true;
    job.fails_host = report.settings.host_memory_bytes && job.graph != nullptr && job.graph->run.host.fits != true;
  }
  std::ranges::stable_sort(jobs, std::greater(), [](const JobView& job) {
    return std::tuple(job.fails_device, job.fails_host, job.device->reserved.at_least());
  });
  return jobs;
}

}  // namespace fxfit
