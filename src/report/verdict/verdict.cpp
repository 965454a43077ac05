#include "fxfit/report/verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "fxfit/core/units.h"
#include "report/findings/figures.h"
#include "report/findings/program_wording.h"
#include "report/findings/shortfall.h"
#include "report/findings/subjects/kernels.h"
#include "report/findings/wording.h"
#include "report/verdict/remedies.h"

namespace fxfit {
namespace {

// Where no allocator was replayed, a real one needs slack.
constexpr int64_t kThinHeadroomPercent = 5;

std::string cannot_be_shown(const std::vector<std::string>& causes) {
  return fmt::format("cannot be shown to fit, as its memory is unknown{}{}", causes.empty() ? "" : ": ",
                     fmt::join(causes, "; and "));
}

// What is reserved is slack too.
void warn_if_thin(const std::string& subject, Bytes need, Report& report) {
  const Settings& settings = report.settings;
  if (!settings.device || settings.allocator != Allocator::kNone) return;
  const int64_t memory = settings.device->memory_bytes;
  const int64_t free = memory - settings.runtime_bytes - need.at_least();
  if (static_cast<double>(free) * 100 >= static_cast<double>(memory) * kThinHeadroomPercent) return;
  report.warnings.push_back(
      fmt::format("{} leaves {} of headroom, under {}% of the device; a real allocator may need more", subject,
                  format_size(free), kThinHeadroomPercent));
}

void take_caveats(const std::string& path, std::vector<Statement> statements, Report& report) {
  for (Statement& statement : statements) {
    if (statement.severity != Severity::kCaveat) continue;
    report.caveats.push_back({path, std::move(statement.brief), std::move(statement.text)});
  }
}

// Adds one graph's failures to the report.
class GraphJudge {
 public:
  GraphJudge(size_t item, Report& report)
      : item_(item),
        graph_(report.graphs[item]),
        settings_(report.settings),
        report_(report),
        prefix_(graph_.program.empty() ? "" : graph_.program + ": ") {}

  void judge() {
    if (settings_.device) judge_device();
    if (settings_.host_memory_bytes && graph_.run.host.fits != true) {
      add(Check::kHost, "host", graph_.run.host.fits ? host_shortfall(graph_, settings_) : unknown());
    }
    take_caveats(graph_.path, statements(graph_), report_);
  }

 private:
  void add(Check check, const std::string& subject, std::string message, size_t subgraph = 0) {
    report_.failures.push_back({graph_.path, prefix_ + subject, std::move(message), check, item_, subgraph});
  }

  [[nodiscard]] std::string unknown() const { return cannot_be_shown(sentences(graph_, Severity::kUnknown)); }

  // The run decides. Where its subgraphs fail, they say where.
  void judge_device() {
    const RunResult& run = graph_.run;
    const size_t before = report_.failures.size();
    if (judges_subgraphs(graph_, settings_)) judge_subgraphs();
    const bool is_explained = report_.failures.size() > before;
    const bool is_whole = settings_.residency == Residency::kWhole;
    if (run.device.fits == true) {
      const std::string subject = is_whole             ? "the whole model"
                                  : run.worst.subgraph ? subgraph_subject(graph_, *run.worst.subgraph)
                                                       : "the run";
      if (!is_explained) warn_if_thin(graph_.path + ": " + prefix_ + subject, run.device.allocated, report_);
    } else if (!is_explained || (run.device.fits && !run.worst.subgraph)) {
      add(is_whole ? Check::kWholeModel : Check::kRun, is_whole ? "whole model" : "run",
          run.device.fits ? device_shortfall(run.device, describe_moment(run.worst, settings_), settings_) : unknown());
    }
  }

  // One failure stands for all that are unknown, since the cause is the graph's.
  void judge_subgraphs() {
    int64_t unknowns = 0;
    size_t first_unknown = 0;
    for (size_t index = 0; index < graph_.subgraphs.size(); ++index) {
      const SubgraphResult& subgraph = graph_.subgraphs[index];
      if (!subgraph.fits && unknowns++ == 0) first_unknown = index;
      if (subgraph.fits != false) continue;
      add(Check::kSubgraph, subgraph_subject(graph_, index), subgraph_shortfall(graph_, subgraph, settings_), index);
    }
    if (unknowns == 0) return;
    const std::string more = unknowns == 1 ? "" : fmt::format(" and {} more", format_count(unknowns - 1));
    add(Check::kSubgraph, subgraph_subject(graph_, first_unknown) + more, unknown(), first_unknown);
  }

  size_t item_;
  const GraphResult& graph_;
  const Settings& settings_;
  Report& report_;
  std::string prefix_;
};

void judge_program(size_t item, Report& report) {
  const ProgramResult& program = report.programs[item];
  const Settings& settings = report.settings;
  std::vector<Statement> said = statements(program, settings);
  take_caveats(program.path, said, report);
  if (!settings.device || program.is_judged_with_forward()) return;
  if (program.device.fits == true) {
    return warn_if_thin(program_place(program) + ": the " + program_subject(program), program.device.allocated, report);
  }
  if (program.partner) {
    std::ranges::move(statements(report.programs[*program.partner], settings), std::back_inserter(said));
  }
  std::string message = program.device.fits ? device_shortfall(program.device, describe_moment(program.worst), settings)
                                            : cannot_be_shown(sentences(std::move(said), Severity::kUnknown));
  report.failures.push_back({program.path, program_subject(program), std::move(message), Check::kProgram, item});
}

// A launch allocates the kernel's benchmarks, so a kernel that falls back has none.
void judge_kernel(size_t item, Report& report) {
  const KernelResult& kernel = report.kernels[item];
  const Settings& settings = report.settings;
  if (settings.fail_on_fallback && kernel.decision == KernelDecision::kFallback) {
    report.failures.push_back({kernel.path, "kernel " + kernel.name, kernel_message(kernel), Check::kKernel, item});
  }
  if (settings.device && kernel.launch && kernel.launch->fits != true) {
    report.failures.push_back({kernel.path, "first launch of " + kernel.name,
                               kernel.launch->fits ? launch_shortfall(*kernel.launch, settings) : cannot_be_shown({}),
                               Check::kLaunch, item});
  }
}

void judge_inputs(Report& report) {
  std::vector<Statement> said;
  for (const Finding& finding : report.findings) said.push_back(word(finding));
  if (const std::optional<Statement> steps = state_several_steps(report.programs)) said.push_back(*steps);

  take_caveats("", std::move(said), report);
}

}  // namespace

void judge(Report& report) {
  const Settings& settings = report.settings;
  for (size_t item = 0; item < report.graphs.size(); ++item) GraphJudge(item, report).judge();
  for (size_t item = 0; item < report.programs.size(); ++item) judge_program(item, report);
  for (size_t item = 0; item < report.kernels.size(); ++item) judge_kernel(item, report);
  judge_inputs(report);
  for (size_t item = 0; settings.strict && item < report.caveats.size(); ++item) {
    const Caveat& caveat = report.caveats[item];
    report.failures.push_back({caveat.path, "caveat: " + caveat.brief, caveat.message, Check::kCaveat, item});
  }
  report.remedies = find_remedies(report);
  const bool judged = settings.device || (settings.host_memory_bytes && !report.graphs.empty());
  report.verdict = !report.failures.empty() ? Verdict::kFail : judged ? Verdict::kPass : Verdict::kUnjudged;
}

}  // namespace fxfit
