#include "fxfit/analysis/plan.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <utility>

#include "analysis/calibration/methods/methods.h"
#include "analysis/calibration/pipeline/oneshot.h"
#include "analysis/modules/experts.h"
#include "analysis/plan/maximize.h"
#include "analysis/plan/target_choices.h"
#include "fxfit/core/monotone_search.h"

namespace fxfit {
namespace {

// A host's need is worth a warning when it is this large, and over twice the weights.
constexpr int64_t kLargeHostBytes = int64_t{256} << 30;
constexpr int64_t kMostRanks = 8;

// Tries ever costlier changes with the cheap ones all made, and then takes back the cheap ones that are not needed.
class Planner {
 public:
  Planner(const Graph& graph, const Settings& settings, KeptChoices keeps)
      : settings_(settings), keeps_(keeps), trials_(graph, settings), given_(trials_.given()) {}

  PlanResult plan() {
    if (given_.passes()) return conclude(given_);
    finer_ = finer_targets();
    if (const std::optional<Job> found = search(own_offloads(), RunDetail::kVerdict)) return conclude(*found);

    PlanResult result = conclude(*closest_);
    for (Quantity quantity : {Quantity::kSamples, Quantity::kSequence}) {
      const Maximizer maximizer(trials_, *closest_, quantity);
      if (result.is_unknown || !maximizer.can_change() || !maximizer.passes_at(1)) continue;
      if (const auto value = maximizer.largest(maximizer.given())) result.sacrifices.push_back({quantity, *value});
    }
    if (result.is_unknown) return result;
    result.with_older_release = offer(offloads_of_older_release());
    result.with_more_ranks = offer(more_ranks());
    return result;
  }

 private:
  // The first job that passes, taking each of these offloads and ranks in turn.
  std::optional<Job> search(const std::vector<Settings>& costly_steps, RunDetail detail) {
    const bool may_use_disk = settings_.host_memory_bytes && !keeps_.weights && settings_.weights == WeightHome::kHost;
    for (const Settings& costly : costly_steps) {
      std::vector<Job> short_of_host;
      for (size_t index = 0; index <= finer_.size(); ++index) {
        const Job& cut = cut_at(index);
        if (costly.offload_hessians && !settings_.offload_hessians && cut.cuts_open_attention()) continue;
        const Job job = cut.edited([&](Settings& next) {
          next.offload_awq_cache = costly.offload_awq_cache;
          next.offload_hessians = costly.offload_hessians;
          next.compressor = costly.compressor;
          next.ranks = costly.ranks;
        });
        const RunResult run = attempt(job, detail);
        if (job.passes(run)) return relaxed(job);
        if (run.device.fits == true && may_use_disk) short_of_host.push_back(job);
      }
      for (const Job& job : short_of_host) {
        const Job on_disk = job.edited([](Settings& next) { next.weights = WeightHome::kDisk; });
        if (on_disk.passes(attempt(on_disk, detail))) return relaxed(on_disk);
      }
    }
    return std::nullopt;
  }

  std::optional<Plan> offer(const std::vector<Settings>& costly_steps) {
    const std::optional<Job> job = search(costly_steps, RunDetail::kPassOrFail);
    return job ? std::optional(plan_of(*job, job->run(RunDetail::kFigures).run)) : std::nullopt;
  }

  // The given targets, and then each finer set. They are kept, so that the graph is walked once for each.
  const Job& cut_at(size_t index) {
    if (cuts_.empty()) cuts_.push_back(with_cheap_changes());
    if (index == cuts_.size()) {
      cuts_.push_back(cuts_.front().edited([&](Settings& next) { next.targets = finer_[index - 1]; }));
    }
    return cuts_[index];
  }

  [[nodiscard]] Job relaxed(const Job& job) const {
    return with_fewest_subgraphs(with_given_batch(with_given_allocator(job)));
  }

  [[nodiscard]] Job with_cheap_changes() const {
    Job job = given_.edited([&](Settings& next) {
      if (!keeps_.allocator && next.allocator == Allocator::kCaching) next.allocator = Allocator::kExpandable;
    });
    const Maximizer batches(trials_, job, Quantity::kBatch);
    if (!batches.can_change()) return job;
    const int64_t least = trials_.least_value(trials_.symbol_of(kBatchDimension));
    return batches.given() > least ? batches.at(least) : job;
  }

  [[nodiscard]] std::vector<std::vector<std::string>> finer_targets() const {
    if (!settings_.targets.empty() || settings_.pipeline == PipelineKind::kBasic) return {};
    std::vector<std::vector<std::string>> choices = target_choices(given_);
    std::erase_if(choices, [&](const auto& patterns) { return patterns == given_.targets().patterns; });
    return choices;
  }

  // SparseGPT has `offload_hessians` too, but raises with it.
  [[nodiscard]] bool can_offload_hessians() const {
    return has_modifier(given_.recipe(), "GPTQModifier") && !settings_.offload_hessians && !keeps_.offloading;
  }

  [[nodiscard]] std::vector<Settings> own_offloads() const {
    std::vector<Settings> steps{settings_};
    if (has_modifier(given_.recipe(), "AWQModifier") && !settings_.offload_awq_cache) {
      steps.emplace_back(settings_).offload_awq_cache = true;
    }
    if (can_offload_hessians() && given_.release().can_offload_hessians) {
      steps.emplace_back(Settings(steps.back())).offload_hessians = true;
    }
    return steps;
  }

  [[nodiscard]] std::vector<Settings> offloads_of_older_release() const {
    if (!can_offload_hessians() || given_.release().can_offload_hessians) return {};
    Settings older = own_offloads().back();
    older.offload_hessians = true;
    older.compressor = Compressor::k013;
    return {older};
  }

  [[nodiscard]] std::vector<Settings> more_ranks() const {
    std::vector<Settings> steps;
    for (int64_t ranks = 2; settings_.calibrates() && !keeps_.ranks && ranks <= kMostRanks; ranks *= 2) {
      steps.emplace_back(settings_).ranks = ranks;
    }
    return steps;
  }

  // Keeps the closest job: the one that needs the least of the device, or where that is enough, of the host.
  RunResult attempt(const Job& job, RunDetail detail) {
    RunResult run = job.run(detail).run;
    if (detail == RunDetail::kPassOrFail) return run;
    const bool is_too_large = run.device.fits != true;
    const std::pair distance(is_too_large, (is_too_large ? run.device.allocated : run.host.total()).at_least());
    if (!closest_ || distance < distance_) {
      closest_.emplace(job);
      distance_ = distance;
    }
    return run;
  }

  [[nodiscard]] Job with_given_allocator(const Job& job) const {
    if (job.settings().allocator == settings_.allocator) return job;
    const Job restored = job.edited([&](Settings& next) { next.allocator = settings_.allocator; });
    return restored.passes() ? restored : job;
  }

  // Or the largest half, quarter and so on of it.
  [[nodiscard]] Job with_given_batch(const Job& job) const {
    const Maximizer batches(trials_, job, Quantity::kBatch);
    if (!batches.can_change()) return job;
    for (int64_t batch = Maximizer(trials_, given_, Quantity::kBatch).given(); batch > batches.given(); batch /= 2) {
      if (batches.passes_at(batch)) return batches.at(batch);
    }
    return job;
  }

  // Each subgraph reads and writes the whole cache, so finer targets are grouped again, up to the size of the given
  // ones.
  [[nodiscard]] Job with_fewest_subgraphs(const Job& job) const {
    if (keeps_.targets_per_subgraph || job.settings().targets == settings_.targets) return job;
    const auto grouped = [&](int64_t count) {
      return job.edited([&](Settings& next) { next.targets_per_subgraph = count; });
    };
    const int64_t limit = std::ssize(job.order().targets) / std::max<int64_t>(std::ssize(given_.order().targets), 1);
    const int64_t doublings =
        last_passing(0, static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(limit))) - 1, INT64_MAX,
                     [&](int64_t power) { return grouped(int64_t{1} << power).passes(); });
    return grouped(int64_t{1} << doublings);
  }

  [[nodiscard]] std::vector<Change> changes_in(const Plan& plan) const {
    const Settings& planned = plan.settings;
    std::vector<Change> changes;
    const auto add = [&](Change change, bool was_made) {
      if (was_made) changes.push_back(change);
    };
    add(Change::kExpandableSegments, planned.allocator != settings_.allocator);
    add(Change::kBatch, plan.batch != plan_of(given_, {}).batch);
    add(Change::kTargets, planned.targets != given_.targets().patterns);
    add(Change::kTargetsPerSubgraph, planned.targets_per_subgraph != settings_.targets_per_subgraph);
    add(Change::kDisk, planned.weights != settings_.weights);
    add(Change::kAwqOffload, planned.offload_awq_cache != settings_.offload_awq_cache);
    add(Change::kHessianOffload, planned.offload_hessians != settings_.offload_hessians);
    return changes;
  }

  [[nodiscard]] PlanResult conclude(const Job& job) const {
    PlanResult result = trials_.conclude(job);
    result.changes = changes_in(result.plan);
    Findings& findings = result.checked.findings;
    using enum KeptChoice::Kind;
    if (!settings_.targets.empty()) findings.emplace_back(KeptChoice{kTargets});
    if (keeps_.targets_per_subgraph) findings.emplace_back(KeptChoice{kTargetsPerSubgraph});
    if (keeps_.offloading) findings.emplace_back(KeptChoice{kOffloading});
    if (std::ranges::count(result.plan.settings.targets, kExpertClass) > 0)
      findings.emplace_back(ExpertsAreAddedLate());

    const int64_t host = result.plan.host_bytes.at_least();
    if (!result.fits || settings_.host_memory_bytes || host <= kLargeHostBytes) return result;
    if (host / 2 > job.sized().weights.resident.at_least()) findings.emplace_back(LargeHostNeed{host});
    if (keeps_.weights || host / 2 > result.checked.run.host.model.at_least()) return result;
    const Job on_disk = job.edited([](Settings& next) { next.weights = WeightHome::kDisk; });
    const Plan spare = plan_of(on_disk, on_disk.run(RunDetail::kFigures).run);
    if (spare.host_bytes.fits(host / 2) == true) result.runner_up = spare;
    return result;
  }

  const Settings& settings_;
  KeptChoices keeps_;
  Trials trials_;
  const Job& given_;
  std::vector<std::vector<std::string>> finer_;
  std::deque<Job> cuts_;
  std::optional<Job> closest_;
  std::pair<bool, int64_t> distance_;
};

}  // namespace

PlanResult find_plan(const Graph& graph, const Settings& settings, KeptChoices keeps) {
  return Planner(graph, settings, keeps).plan();
}

}  // namespace fxfit
