#include "fxfit/report/verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "fxfit/core/text.h"
#include "fxfit/core/units.h"
#include "report/findings/shortfall.h"
#include "report/findings/wording.h"

namespace fxfit {
namespace {

// A real allocator needs slack.
constexpr int64_t kThinHeadroomPercent = 5;

class GraphJudge {
 public:
  GraphJudge(size_t item, Report& report)
      : item_(item),
        graph_(report.graphs[item]),
        settings_(report.settings),
        report_(report),
        prefix_(graph_.program.empty() ? "" : graph_.program + ": ") {}

  void judge() {
    if (settings_.device) settings_.residency == Residency::kWhole ? judge_whole_model() : judge_subgraphs();
    if (settings_.host_memory_bytes) judge_host();
  }

 private:
  void add_failure(Check check, const std::string& subject, std::string message, size_t subgraph = 0) {
    report_.failures.push_back({graph_.path, prefix_ + subject, std::move(message), check, item_, subgraph});
  }

  void add_unknown(Check check, const std::string& subject, size_t subgraph = 0) {
    add_failure(check, subject,
                fmt::format("cannot be shown to fit, as its memory is unknown: {}",
                            fmt::join(sentences(graph_, Severity::kUnknown), "; and ")),
                subgraph);
  }

  // One failure for all that are unknown, since the cause is the graph's.
  void add_unknown_subgraphs(int64_t count, size_t first) {
    if (count == 0) return;
    const std::string more = count == 1 ? "" : fmt::format(" and {} more", format_count(count - 1));
    add_unknown(Check::kSubgraph, subgraph_subject(graph_, first) + more, first);
  }

  void judge_whole_model() {
    const WholeModelResult& whole = graph_.whole_model;
    if (!whole.fits) return add_unknown(Check::kWholeModel, "whole model");
    if (*whole.fits) return warn_if_thin("the whole model", whole.device.total());
    add_failure(Check::kWholeModel, "whole model", whole_model_shortfall(graph_, settings_));
  }

  void judge_subgraphs() {
    int64_t unknown = 0;
    size_t first_unknown = 0;
    size_t largest = 0;
    for (size_t index = 0; index < graph_.subgraphs.size(); ++index) {
      const SubgraphResult& subgraph = graph_.subgraphs[index];
      if (!subgraph.fits && unknown++ == 0) first_unknown = index;
      if (subgraph.fits == false)
        add_failure(Check::kSubgraph, subgraph_subject(graph_, index), subgraph_shortfall(graph_, subgraph, settings_),
                    index);
      if (subgraph.device.total().at_least() > graph_.subgraphs[largest].device.total().at_least()) largest = index;
    }
    add_unknown_subgraphs(unknown, first_unknown);
    if (graph_.subgraphs[largest].fits == true)
      warn_if_thin(subgraph_subject(graph_, largest), graph_.subgraphs[largest].device.total());
  }

  void judge_host() {
    const auto& subgraphs = graph_.subgraphs;
    const auto worst = std::max_element(subgraphs.begin(), subgraphs.end(), [](const auto& a, const auto& b) {
      return a.host_bytes.at_least() < b.host_bytes.at_least();
    });
    if (worst->host_fits == false) {
      add_failure(Check::kHost, "host",
                  host_shortfall(graph_, static_cast<size_t>(worst - subgraphs.begin()), settings_));
    } else if (std::any_of(subgraphs.begin(), subgraphs.end(),
                           [](const auto& subgraph) { return !subgraph.host_fits; })) {
      add_unknown(Check::kHost, "host");
    }
  }

  // What is reserved is slack too.
  void warn_if_thin(const std::string& subject, Bytes need) {
    const int64_t memory = settings_.device->memory_bytes;
    const int64_t free = memory - need.at_least();
    if (static_cast<double>(free) * 100 >= static_cast<double>(memory) * kThinHeadroomPercent) return;
    report_.warnings.push_back(
        fmt::format("{}: {}{} leaves {} of headroom, under {}% of the device; a real allocator may need more",
                    graph_.path, prefix_, subject, format_size(free), kThinHeadroomPercent));
  }

  size_t item_;
  const GraphResult& graph_;
  const Settings& settings_;
  Report& report_;
  std::string prefix_;
};

}  // namespace

void judge(Report& report) {
  const Settings& settings = report.settings;
  for (size_t item = 0; item < report.graphs.size(); ++item) GraphJudge(item, report).judge();
  for (size_t item = 0; item < report.kernels.size(); ++item) {
    const KernelResult& kernel = report.kernels[item];
    if (!settings.fail_on_fallback || kernel.decision != KernelDecision::kFallback) continue;
    report.failures.push_back({kernel.path, "kernel " + kernel.name, kernel.message, Check::kKernel, item});
  }
  const bool judged = settings.device || (settings.host_memory_bytes && !report.graphs.empty());
  report.verdict = !report.failures.empty() ? Verdict::kFail : judged ? Verdict::kPass : Verdict::kUnjudged;
}

}  // namespace fxfit
