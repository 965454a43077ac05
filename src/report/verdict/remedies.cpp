#include "report/verdict/remedies.h"

#include <fmt/format.h>

#include <algorithm>

#include "fxfit/core/text.h"
#include "fxfit/core/units.h"
#include "report/findings/figures.h"
#include "report/findings/subjects/subjects.h"
#include "report/findings/wording.h"
#include "report/verdict/jobs.h"

namespace fxfit {
namespace {

using enum RemedyKind;

constexpr std::string_view kRatioVariable = "INDUCTOR_ASCEND_SYMBOLIC_GROUP_MAX_BENCHMARK_MEMORY_RATIO";

// Words one job's remedies. Only those that say "fits" were tried; the others name what is large enough to matter.
class Adviser {
 public:
  Adviser(const JobView& job, const Settings& settings, std::vector<Remedy>& remedies)
      : job_(job), settings_(settings), remedies_(remedies) {}

  void advise() {
    if (job_.device->fits == false) advise_on_device();
    if (job_.graph != nullptr && job_.graph->run.host.fits == false) advise_on_host(job_.graph->run.host);
  }

 private:
  template <class... Args>
  void add(RemedyKind kind, fmt::format_string<Args...> format, Args&&... args) {
    remedies_.push_back({job_.path, kind, fmt::format(format, std::forward<Args>(args)...)});
  }

  [[nodiscard]] int64_t held(Purpose purpose) const {
    return job_.worst->device[static_cast<size_t>(purpose)].at_least();
  }

  void advise_on_device() {
    if (const std::optional<Bytes> reserved = job_.device->reserved_if_expandable) {
      add(kExpandableSegments,
          "set PYTORCH_{}_ALLOC_CONF=expandable_segments:True (--allocator expandable): it then reserves {}, and fits",
          settings_.backend == Backend::kNpu ? "NPU" : "CUDA", format_size(*reserved));
    }
    const int64_t missing = job_.device->reserved.at_least() - allocator_room(settings_).value_or(0);
    job_.graph != nullptr ? advise_on_graph(*job_.graph, missing) : advise_on_program(*job_.program, missing);
    advise_a_larger_device();
  }

  void advise_on_graph(const GraphResult& graph, int64_t missing) {
    if (const std::optional<Bytes> reserved = graph.run.reserved_without_mask) {
      add(kNoPadding, "use batches with no padding (--mask none): it then reserves {}, and fits",
          format_size(*reserved));
    }
    const bool is_whole = settings_.residency == Residency::kWhole;
    const auto fits = [](const SubgraphResult& subgraph) { return subgraph.fits == true; };
    if (is_whole && std::ranges::all_of(graph.subgraphs, fits)) {
      return add(kSequential, "run one subgraph at a time (--residency sequential): each fits");
    }
    const int64_t activations = held(Purpose::kActivations) + held(Purpose::kWorkspace);
    if (activations > missing) {
      add(kSmallerBatch, "activations take {}: lower the batch or the length; 'fxfit plan --maximize batch' tries them",
          format_size(activations));
    }
    const int64_t weights = held(Purpose::kWeights);
    const int64_t statistics = held(Purpose::kStatistics);
    if (!judges_subgraphs(graph, settings_)) return;
    if (weights + statistics <= missing) {
      // No cut makes one Linear's solver smaller.
      if (activations > missing || held(Purpose::kSolver) >= allocator_room(settings_)) return;
      add(kFinerCuts,
          "neither weights nor activations alone make up the shortfall: 'fxfit plan' tries several changes");
    } else if (statistics > weights) {
      add(kFinerCuts, "{} take {}: 'fxfit plan' tries finer targets, and offloading",
          statistics_noun(settings_.calibration), format_size(statistics));
    } else {
      add(kFinerCuts, "weights take {}: 'fxfit plan' tries finer targets", format_size(weights));
    }
  }

  void advise_on_program(const ProgramResult& program, int64_t missing) {
    if (held(Purpose::kActivations) <= missing) return;
    add(kSmallerBatch, "activations take {}: lower the batch or the length{}", format_size(held(Purpose::kActivations)),
        program.kind == ProgramKind::kInference ? "" : ", or recompute them with activation checkpointing");
  }

  void advise_a_larger_device() {
    if (!job_.device->reserved.known()) return;
    const int64_t need = device_total(*job_.device, settings_).at_least();
    const std::optional<Device> least = smallest_preset(need, settings_.backend);
    add(kLargerDevice, "use a device with at least {}{}", size_rounded_up(need),
        least && least->backend == settings_.backend ? ", such as " + least->name : "");
  }

  void advise_on_host(const HostNeed& host) {
    const int64_t missing = host.total().at_least() - settings_.host_memory_bytes.value_or(0);
    if (settings_.weights == WeightHome::kHost && host.model.at_least() > 0 &&
        (host.model.at_least() >= missing || host.growth.at_least() < missing)) {
      add(kDiskOffload, "the model takes {} of the host: offload it to disk (--weights disk)", format_size(host.model));
    }
    if (settings_.calibrates() && excess(host.growth, host.saving).at_least() > 0 &&
        (host.growth.at_least() >= missing || host.model.at_least() < missing)) {
      add(kFewerSamples,
          "the run adds {} to the host: fewer or shorter samples add less, but cost accuracy; 'fxfit plan --maximize "
          "samples' tries them",
          format_size(host.growth));
    }
    if (host.total().known()) add(kLargerHost, "use a host with at least {}", size_rounded_up(host.total().at_least()));
  }

  const JobView& job_;
  const Settings& settings_;
  std::vector<Remedy>& remedies_;
};

// The variable is one for all kernels, so the least ratio is the one to set.
void advise_on_launches(const std::vector<KernelResult>& kernels, std::vector<Remedy>& remedies) {
  const KernelResult* strictest = nullptr;
  double least = 1;
  for (const KernelResult& kernel : kernels) {
    if (!kernel.launch || !kernel.launch->fallback_ratio || *kernel.launch->fallback_ratio > least) continue;
    least = *kernel.launch->fallback_ratio;
    strictest = &kernel;
  }
  if (strictest == nullptr) return;
  remedies.push_back({strictest->path, kLowerRatio,
                      fmt::format("set {}={}: {} then falls back, and allocates no benchmarks", kRatioVariable, least,
                                  excerpt(strictest->name))});
}

// And the largest one keeps all grouped that any ratio can.
void advise_on_fallbacks(const std::vector<KernelResult>& kernels, std::vector<Remedy>& remedies) {
  const auto ratio = [](const KernelResult& kernel) { return kernel.remedies ? kernel.remedies->ratio : std::nullopt; };
  const int64_t helped = std::ranges::count_if(kernels, [&](const KernelResult& kernel) { return !!ratio(kernel); });
  if (helped == 0) return;
  const KernelResult& largest = *std::ranges::max_element(kernels, {}, ratio);
  remedies.push_back(
      {largest.path, kHigherRatio,
       fmt::format("set {}={} to keep {} grouped, and check again", kRatioVariable, ratio(largest).value_or(1),
                   helped == 1 ? excerpt(largest.name) : format_count(helped, "more kernel"))});
}

}  // namespace

std::vector<Remedy> find_remedies(const Report& report) {
  std::vector<Remedy> remedies;
  for (const JobView& job : jobs_by_need(report)) Adviser(job, report.settings, remedies).advise();
  const size_t of_jobs = remedies.size();
  advise_on_launches(report.kernels, remedies);
  // The ratio cannot go both down and up.
  if (report.settings.fail_on_fallback && remedies.size() == of_jobs) advise_on_fallbacks(report.kernels, remedies);
  return remedies;
}

}  // namespace fxfit
