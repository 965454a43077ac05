#include "fxfit/analysis/plan.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "analysis/calibration/methods/methods.h"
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
    const std::optional<Job> found = search();
    if (found) return conclude(with_fewest_subgraphs(with_given_batch(with_given_allocator(*found))));

    PlanResult result = conclude(*closest_);
    for (Quantity quantity : {Quantity::kSamples, Quantity::kSequence}) {
      const Maximizer maximizer(trials_, *closest_, quantity);
      if (result.is_unknown || !maximizer.can_change() || !maximizer.passes_at(1)) continue;
      if (const auto value = maximizer.largest(maximizer.given())) result.sacrifices.push_back({quantity, *value});
    }
    return result;
  }

 private:
  std::optional<Job> search() {
    const Job light = with_cheap_changes();
    const bool may_use_disk = settings_.host_memory_bytes && !keeps_.weights && settings_.weights == WeightHome::kHost;
    std::vector<Job> cuts{light};  // Kept, so that each set of targets is walked once.
    const std::vector<std::vector<std::string>> finer = finer_targets();
    for (const Settings& costly : costly_changes()) {
      std::vector<Job> short_of_host;
      for (size_t index = 0; index <= finer.size(); ++index) {
        if (index == cuts.size())
          cuts.push_back(light.edited([&](Settings& next) { next.targets = finer[index - 1]; }));
        if (costly.offload_hessians && !settings_.offload_hessians && cuts[index].cuts_open_attention()) continue;
        Job job = cuts[index].edited([&](Settings& next) {
          next.offload_awq_cache = costly.offload_awq_cache;
          next.offload_hessians = costly.offload_hessians;
          next.ranks = costly.ranks;
        });
        const RunResult run = attempt(job);
        if (job.passes(run)) return job;
        if (run.device.fits == true && may_use_disk) short_of_host.push_back(job);
      }
      for (const Job& job : short_of_host) {
        Job on_disk = job.edited([](Settings& next) { next.weights = WeightHome::kDisk; });
        if (on_disk.passes(attempt(on_disk))) return on_disk;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] Job with_cheap_changes() const {
    Job job = given_.edited([&](Settings& next) {
      if (!keeps_.allocator && next.allocator == Allocator::kCaching) next.allocator = Allocator::kExpandable;
    });
    const Maximizer batches(trials_, job, Quantity::kBatch);
    return batches.can_change() && batches.given() > least_batch() ? batches.at(least_batch()) : job;
  }

  // Export records 2 as the least size, though the program takes 1 as well.
  [[nodiscard]] int64_t least_batch() const {
    const SymbolId symbol = trials_.symbol_of(kBatchDimension);
    const int64_t recorded = given_.model().graph().expressions.symbols[symbol].min.value_or(1);
    return recorded > 2 ? recorded : 1;
  }

  [[nodiscard]] std::vector<std::vector<std::string>> finer_targets() const {
    if (!settings_.targets.empty() || settings_.pipeline == PipelineKind::kBasic) return {};
    std::vector<std::vector<std::string>> choices = target_choices(given_);
    std::erase_if(choices, [&](const auto& patterns) { return patterns == given_.targets().patterns; });
    return choices;
  }

  // SparseGPT has `offload_hessians` too, but raises with it.
  [[nodiscard]] std::vector<Settings> costly_changes() const {
    std::vector<Settings> steps{settings_};
    const auto add = [&](auto&& edit) { edit(steps.emplace_back(Settings(steps.back()))); };
    const bool has_awq = has_modifier(given_.recipe(), "AWQModifier");
    if (has_awq && !settings_.offload_awq_cache) add([](Settings& next) { next.offload_awq_cache = true; });
    if (has_modifier(given_.recipe(), "GPTQModifier") && !settings_.offload_hessians && !keeps_.offloading) {
      add([](Settings& next) { next.offload_hessians = true; });
    }
    for (int64_t ranks = 2; settings_.calibrates() && !keeps_.ranks && ranks <= kMostRanks; ranks *= 2) {
      steps.push_back(settings_);
      steps.back().ranks = ranks;
    }
    return steps;
  }

  // The closest has the least need of the device, or if the device is enough, of the host. More devices are no answer
  // to how large one must be.
  RunResult attempt(const Job& job) {
    RunResult run = job.run(RunDetail::kVerdict).run;
    const bool is_too_large = run.device.fits != true;
    const std::pair distance(is_too_large, (is_too_large ? run.device.allocated : run.host.total()).at_least());
    const bool spares_host_only =
        closest_ && !distance_.first && job.settings().offload_hessians != settings_.offload_hessians;
    if (!closest_ || (distance < distance_ && job.settings().ranks == settings_.ranks && !spares_host_only)) {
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
    add(Change::kRanks, planned.ranks != settings_.ranks);
    return changes;
  }

  [[nodiscard]] PlanResult conclude(const Job& job) const {
    PlanResult result = trials_.conclude(job, keeps_);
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
  std::optional<Job> closest_;
  std::pair<bool, int64_t> distance_;
};

}  // namespace

PlanResult find_plan(const Graph& graph, const Settings& settings, KeptChoices keeps) {
  return Planner(graph, settings, keeps).plan();
}

}  // namespace fxfit
