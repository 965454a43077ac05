#include "fxfit/analysis/plan.h"

#include <algorithm>
#include <deque>
#include <map>

#include "analysis/modules/targets.h"
#include "analysis/plan/plan_trials.h"
#include "analysis/plan/target_choices.h"
#include "fxfit/core/error.h"
#include "fxfit/core/units.h"

namespace fxfit {
namespace {

// Below this many targets a subgraph, every count is tried. Above, counts this far apart in proportion.
constexpr int64_t kCountsTriedEach = 256;
// A host's need is worth a warning when it is this large, and over twice the weights.
constexpr int64_t kLargeHostBytes = int64_t{256} << 30;

struct Choice {
  std::vector<std::string> patterns;
  ModuleSet modules;
  AttentionKernel attention;
  std::optional<RunOrder> order = {};  // Walked when it is first needed.
};

struct Found {
  Plan plan;
  Choice* choice;
};

class Planner {
 public:
  Planner(const Graph& graph, const Settings& settings, KeptChoices keeps)
      : settings_(settings),
        keeps_(keeps),
        trials_(graph, settings),
        batch_symbol_(trials_.symbol_of(kBatchDimension)) {}

  PlanResult plan() {
    // The smallest batch leaves the most room for what matters more.
    const Batch least = batch_symbol_ ? Batch(least_batch()) : std::nullopt;
    list_choices(trial_at(least, settings_.attention));
    std::vector<Found> found = search(least);
    if (found.empty() && batch_symbol_ && trials_.given_value(batch_symbol_) > least_batch()) {
      found = search(std::nullopt);  // A larger batch shares masks and positions, which can spare the host.
    }
    if (found.empty()) return annotated(trials_.conclude(closest(least), false, keeps_));

    PlanResult result = trials_.conclude(with_largest_batch(found.front()), true, keeps_);
    if (found.size() > 1) result.runner_up = with_largest_batch(found.back());
    return annotated(std::move(result));
  }

 private:
  using Batch = std::optional<int64_t>;  // Empty for the one that was given.

  void list_choices(const Trial& trial) {
    const Graph& graph = trials_.graph();
    for (auto& patterns : settings_.targets.empty() ? target_choices(graph, trial.sizes, settings_.calibration)
                                                    : std::vector<std::vector<std::string>>{settings_.targets}) {
      ModuleSet modules = select_targets(graph, trial.sizes, patterns).modules;
      const bool is_eager = settings_.calibration != Calibration::kNone && cuts_open_fused_attention(graph, modules);
      choices_.push_back(
          {std::move(patterns), std::move(modules), is_eager ? AttentionKernel::kMath : settings_.attention});
    }
  }

  Trial& trial_at(Batch batch, AttentionKernel attention) {
    std::unique_ptr<Trial>& trial = searched_trials_[{batch, attention}];
    if (!trial) trial = batch ? trials_.with(batch_symbol_, *batch, attention) : trials_.as_given(attention);
    return *trial;
  }

  [[nodiscard]] std::vector<bool> offloading_choices() const {
    const bool has_hessians =
        settings_.calibration == Calibration::kGptq || settings_.calibration == Calibration::kSparseGpt;
    return keeps_.offloading || !has_hessians ? std::vector{settings_.offload_hessians} : std::vector{false, true};
  }

  // Export records 2 as the least size, though the program takes 1 as well.
  [[nodiscard]] int64_t least_batch() const {
    const int64_t recorded = trials_.graph().expressions.symbols[batch_symbol_].min.value_or(1);
    return recorded > 2 ? recorded : 1;
  }

  Pipeline pipeline_of(Choice& choice, const Trial& trial) {
    if (!choice.order) choice.order = pipeline_order(trials_.graph(), choice.modules);
    return trial.costs.pipeline(*choice.order);
  }

  static Settings candidate(const Trial& trial, const Choice& choice, bool offloads) {
    Settings settings = trial.settings;
    settings.targets = choice.patterns;
    settings.offload_hessians = offloads;
    return settings;
  }

  // The best plan, then the next that needs at most half as much of the host, as far as they exist.
  std::vector<Found> search(Batch batch) {
    std::vector<Found> found;
    for (bool offloads : offloading_choices()) {
      for (Choice& choice : choices_) {
        Trial& trial = trial_at(batch, choice.attention);
        Settings settings = candidate(trial, choice, offloads);
        if (!found.empty()) {
          settings.host_memory_bytes = found.front().plan.host_bytes.at_least() / 2;
          if (trial.costs.memory().weights().resident.fits(*settings.host_memory_bytes) != true) return found;
        }
        const Pipeline pipeline = pipeline_of(choice, trial);
        if (!fit_fewest_subgraphs(trial, pipeline, settings)) continue;
        settings.host_memory_bytes = settings_.host_memory_bytes;
        found.push_back({trial.measure(pipeline, settings), &choice});
        if (found.size() == 2) return found;
      }
    }
    return found;
  }

  // Sets the targets per subgraph. More of them can fit where fewer do not, since the cuts fall elsewhere.
  bool fit_fewest_subgraphs(Trial& trial, const Pipeline& pipeline, Settings& settings) const {
    size_t suspect = SIZE_MAX;
    const auto fits_with = [&](int64_t count) {
      settings.targets_per_subgraph = count;
      return trial.fits(pipeline, settings, suspect);
    };
    if (keeps_.targets_per_subgraph) return fits_with(settings_.targets_per_subgraph);
    if (EvenCuts(pipeline.order, 1).size() == 1) return fits_with(1);

    // The first group of targets always starts at one place, so its need only grows with the count.
    Settings device_only = settings;
    device_only.host_memory_bytes.reset();
    const int64_t targets = static_cast<int64_t>(EvenCuts(pipeline.order, 1).size()) - 1;
    int64_t count = last_passing(0, targets, [&](int64_t tried) {
      return trial.costs.fits(pipeline, EvenCuts(pipeline.order, tried)[1].positions, device_only);
    });
    while (count > 0 && !fits_with(count)) count -= 1 + count / kCountsTriedEach;
    if (count == 0) return false;
    // As few subgraphs with the targets spread evenly leave more headroom.
    return fits_with(ceil_div(targets, ceil_div(targets, count))) || fits_with(count);
  }

  // Powers of two up to the samples. Without calibration, or with a --dim that holds only for the batch that was given,
  // up to that batch.
  Plan with_largest_batch(const Found& found) {
    Plan plan = found.plan;
    if (!batch_symbol_) return plan;
    const int64_t given = trials_.given_value(batch_symbol_).value_or(1);
    const bool may_grow = settings_.calibration != Calibration::kNone && !trials_.has_given_data_dependent_size();
    const int64_t limit = std::min(may_grow ? settings_.samples : given,
                                   trials_.graph().expressions.symbols[batch_symbol_].max.value_or(INT32_MAX));
    size_t suspect = SIZE_MAX;
    for (int64_t batch = least_batch(); batch < limit;) {
      batch = std::min(batch * 2, limit);
      const std::unique_ptr<Trial> trial = trials_.with(batch_symbol_, batch, found.choice->attention);
      Settings settings = candidate(*trial, *found.choice, plan.settings.offload_hessians);
      settings.targets_per_subgraph = plan.settings.targets_per_subgraph;
      const Pipeline pipeline = pipeline_of(*found.choice, *trial);
      if (!trial->fits(pipeline, settings, suspect)) break;
      plan = trial->measure(pipeline, settings);
    }
    return plan;
  }

  // The least need of the device, or if the device is enough, of the host. The finest targets win a tie.
  Plan closest(Batch batch) {
    const auto distance = [&](const Plan& plan) {
      const bool too_large = plan.device_bytes.fits(*settings_.device_budget()) != true;
      return std::pair(too_large, too_large ? plan.device_bytes.at_least() : plan.host_bytes.at_least());
    };
    std::optional<Plan> best;
    for (Choice& choice : choices_) {
      Trial& trial = trial_at(batch, choice.attention);
      const Pipeline pipeline = pipeline_of(choice, trial);
      for (bool offloads : offloading_choices()) {
        Plan plan = trial.measure(pipeline, candidate(trial, choice, offloads));
        const bool is_finer = best && plan.settings.targets != best->settings.targets;
        if (!best || distance(plan) < distance(*best) || (is_finer && distance(plan) == distance(*best)))
          best = std::move(plan);
      }
    }
    return *best;
  }

  [[nodiscard]] PlanResult annotated(PlanResult result) const {
    const Plan& plan = result.plan;
    const bool calibrates = settings_.calibration != Calibration::kNone;
    if (!batch_symbol_ && plan.batch) {
      result.notes.push_back(fmt::format("the export fixes the batch size at {}, so it is kept", *plan.batch));
    }
    if (plan.settings.attention != settings_.attention) {
      result.notes.emplace_back(
          "with targets inside attention, llm-compressor runs eager attention, so --attention math is assumed");
    }
    if (!settings_.targets.empty()) result.notes.emplace_back("--targets was given, so it is kept");
    if (keeps_.targets_per_subgraph) result.notes.emplace_back("--targets-per-subgraph was given, so it is kept");
    if (keeps_.offloading) result.notes.emplace_back("--offload-hessians was given, so it is kept");
    if (calibrates && batch_symbol_ && plan.sequence && settings_.shapes.empty() && settings_.dims.empty()) {
      result.warnings.push_back(
          fmt::format("the sequence length is the traced {}; give your own with --shape", *plan.sequence));
    }
    const int64_t host = plan.host_bytes.at_least();
    const bool is_large = host > kLargeHostBytes && host / 2 > result.checked.whole_model.device.weights.at_least();
    if (result.fits && is_large && !settings_.host_memory_bytes) {
      result.warnings.push_back(fmt::format(
          "this plan needs about {} on the host; give --host-memory to plan within yours", format_size(host)));
    }
    return result;
  }

  const Settings& settings_;
  KeptChoices keeps_;
  PlanTrials trials_;
  SymbolId batch_symbol_;
  std::deque<Choice> choices_;
  std::map<std::pair<Batch, AttentionKernel>, std::unique_ptr<Trial>> searched_trials_;
};

}  // namespace

PlanResult find_plan(const Graph& graph, const Settings& settings, KeptChoices keeps) {
  return Planner(graph, settings, keeps).plan();
}

}  // namespace fxfit
