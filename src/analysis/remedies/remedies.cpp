#include <algorithm>

#include "analysis/plan/larger_device.h"
#include "analysis/remedies/levers.h"
#include "analysis/remedies/rechecker.h"
#include "fxfit/core/monotone_search.h"

namespace fxfit {
namespace {

using enum RemedyKind;

// More would not be read, and each costs some runs of the job.
constexpr size_t kMostSingleChanges = 3;
constexpr int64_t kEndlessHost = int64_t{1} << 60;

// The real job would stop with an error, so to run it would tell no more.
bool is_refusal(const Finding& finding) {
  return finding_as<MissingFeature>(finding) != nullptr || finding_as<IndivisibleGroups>(finding) != nullptr ||
         finding_as<UnresolvedMapping>(finding) != nullptr || finding_as<NothingToBalance>(finding) != nullptr;
}

// For each lever, how many notches it is moved by.
using Positions = std::vector<size_t>;

// Tries the levers alone and then together, and then larger hardware.
class RemedySearch {
 public:
  RemedySearch(const Inputs& inputs, const Results& results, const Settings& settings)
      : inputs_(inputs), results_(results), settings_(settings), rechecker_(inputs, results, settings) {}

  std::vector<Remedy> find() && {
    std::string unknown_path;
    for (const JobResult* job : results_.jobs_by_need(settings_)) {
      if (!job->fails(settings_)) continue;
      if (can_be_mended(*job, settings_)) {
        failing_.push_back(job);
      } else if (unknown_path.empty() && job->job != JobKind::kRecording &&
                 std::ranges::none_of(job->findings, is_refusal)) {
        unknown_path = job->path;
      }
    }
    path_ = failing_.empty() ? path_of_failing_kernel() : failing_.front()->path;
    if (!path_.empty()) search();
    if (!unknown_path.empty()) remedies_.push_back({unknown_path, {{kSimulate}}});
    const auto falls_back = std::ranges::find(results_.kernels, KernelDecision::kFallback, &KernelResult::decision);
    if (remedies_.empty() && settings_.fail_on_fallback && falls_back != results_.kernels.end()) {
      remedies_.push_back({falls_back->path, {{kNone}}});
    }
    return std::move(remedies_);
  }

 private:
  [[nodiscard]] std::string path_of_failing_kernel() const {
    const auto found = std::ranges::find(results_.kernels, FallbackReason::kOverBudget, &KernelResult::reason);
    return settings_.fail_on_fallback && found != results_.kernels.end() ? found->path : "";
  }

  void search() {
    levers_ = levers_for(inputs_, results_, settings_);
    for (size_t lever = 0; lever < levers_.size() && remedies_.size() < kMostSingleChanges; ++lever) try_alone(lever);
    if (remedies_.empty()) try_together();
    const bool has_smaller_sizes = std::ranges::any_of(levers_, [](const Lever& lever) {
      return lever.front().adjustment.kind == kSmallerBatch || lever.front().adjustment.kind == kShorterSequence;
    });
    try_hardware();
    if (remedies_.empty()) remedies_.push_back({path_, {{kNone}}});
    if (!has_smaller_sizes) advise_tracing_smaller();
  }

  // Empty if the edits do not suit each other.
  [[nodiscard]] std::optional<Settings> edited(Settings settings, const Positions& positions) const {
    try {
      for (size_t lever = 0; lever < positions.size(); ++lever) {
        if (positions[lever] > 0) levers_[lever][positions[lever] - 1].apply(settings);
      }
    } catch (const Error&) {
      return std::nullopt;
    }
    return settings;
  }

  bool passes(const Settings& base, const Positions& positions) {
    const std::optional<Settings> settings = edited(base, positions);
    return settings && rechecker_.passes(*settings);
  }

  // Moves one lever back as far as the jobs still pass, to no less than `least`.
  void ease(const Settings& base, Positions& positions, size_t lever, size_t least) {
    const auto start = static_cast<int64_t>(positions[lever]);
    const int64_t most = start - static_cast<int64_t>(least);
    const auto passes_back_by = [&](int64_t notches) {
      positions[lever] = static_cast<size_t>(start - notches);
      return passes(base, positions);
    };
    const int64_t notches = last_passing(0, most, most, passes_back_by);
    positions[lever] = static_cast<size_t>(start - notches);
  }

  [[nodiscard]] Remedy remedy_at(const Settings& base, const Positions& positions) const {
    Remedy remedy{.path = path_,
                  .tried = edited(base, positions),
                  .is_replayed = !inputs_.recordings.empty(),
                  .is_partial = rechecker_.is_partial()};
    for (size_t lever = 0; lever < positions.size(); ++lever) {
      if (positions[lever] > 0) remedy.adjustments.push_back(levers_[lever][positions[lever] - 1].adjustment);
    }
    return remedy;
  }

  void try_alone(size_t lever) {
    Positions positions(levers_.size());
    positions[lever] = levers_[lever].size();
    if (!passes(settings_, positions)) return;
    ease(settings_, positions, lever, 1);
    remedies_.push_back(remedy_at(settings_, positions));
  }

  // Moves one lever after another to its end until the jobs pass, and then takes back what is not needed, the
  // costliest first.
  std::optional<Positions> combine(const Settings& base) {
    Positions positions(levers_.size());
    for (size_t last = 0; last < levers_.size(); ++last) {
      positions[last] = levers_[last].size();
      const bool was_tried_alone = last == 0 && &base == &settings_;
      if (was_tried_alone || !passes(base, positions)) continue;
      for (size_t lever = last + 1; lever-- > 0;) ease(base, positions, lever, lever == last ? 1 : 0);
      return positions;
    }
    return std::nullopt;
  }

  void try_together() {
    if (const std::optional<Positions> positions = combine(settings_))
      return remedies_.push_back(remedy_at(settings_, *positions));
    if (!settings_.host_memory_bytes || !fails_device()) return;
    if (const std::optional<Positions> positions = combine(with_host(settings_, kEndlessHost))) {
      add_with_least_host(remedy_at(settings_, *positions));
    }
  }

  void try_hardware() {
    Remedy remedy = remedy_at(settings_, {});
    Settings any_host = settings_.host_memory_bytes ? with_host(settings_, kEndlessHost) : settings_;
    if (fails_device() || (settings_.fail_on_fallback && !rechecker_.passes(any_host))) {
      const auto passes_on = [&](const Settings& trial) {
        return (trial.device->name.empty() || may_name_presets()) && rechecker_.passes(trial);
      };
      // GPTQ's batches grow with the device, and with them the caching allocator's gaps. With thousands of experts, a
      // device that outgrows those is three times as large as one with expandable segments.
      const bool may_expand = fails_device() && settings_.calibrates() && settings_.allocator == Allocator::kCaching;
      LargerDevice device =
          find_larger_device(any_host, least_reserved(), passes_on, may_expand ? Reach::kQuarter : Reach::kAny);
      if (!device.memory_bytes && may_expand) {
        any_host.allocator = remedy.tried->allocator = Allocator::kExpandable;
        if (rechecker_.passes(*remedy.tried)) return;  // An earlier remedy says so.
        remedy.adjustments.push_back({kExpandableSegments});
        device = find_larger_device(any_host, least_reserved(), passes_on);
      }
      if (!device.memory_bytes) return;
      remedy.tried->use_device(device.preset.value_or(Device{*device.memory_bytes}));
      remedy.adjustments.push_back({kLargerDevice, *device.memory_bytes});
    }
    add_with_least_host(std::move(remedy));
  }

  // For a remedy that passes on an endless host.
  void add_with_least_host(Remedy remedy) {
    Settings& settings = *remedy.tried;
    if (settings.host_memory_bytes && !rechecker_.passes(settings)) {
      int64_t need = *settings.host_memory_bytes + 1;
      for (const JobResult* job : failing_) need = std::max(need, job->run.host.total().at_least());
      const auto host = least_size(need, [&](int64_t bytes) { return rechecker_.passes(with_host(settings, bytes)); });
      if (!host) return;
      settings.host_memory_bytes = host;
      remedy.adjustments.push_back({kLargerHost, *host});
    }
    if (!remedy.adjustments.empty()) remedies_.push_back(std::move(remedy));
  }

  // The file fixes the sizes, so this cannot be tried. It is said only where activations could cover the shortfall.
  void advise_tracing_smaller() {
    if (failing_.empty() || !failing_.front()->fails_device(settings_)) return;
    const RunResult& run = failing_.front()->run;
    const Bytes activations = run.worst.device.of(Purpose::kActivations) + run.worst.device.of(Purpose::kWorkspace);
    if (activations.at_least() <= run.device.reserved.at_least() - settings_.allocator_room().value_or(0)) return;
    remedies_.push_back({path_, {{kTraceSmaller, activations.at_least()}}});
  }

  static Settings with_host(Settings settings, int64_t bytes) {
    settings.host_memory_bytes = bytes;
    return settings;
  }

  [[nodiscard]] bool fails_device() const {
    return std::ranges::any_of(
        failing_, [&](const JobResult* job) { return job->fails_device(settings_) || job->fails_at_launch; });
  }

  [[nodiscard]] bool may_name_presets() const {
    return std::ranges::all_of(results_.kernels, &KernelResult::allows_advice_on_chips);
  }

  [[nodiscard]] Bytes least_reserved() const {
    Bytes most;
    for (const JobResult* job : failing_) most = larger(most, job->run.device.reserved);
    for (const KernelResult& kernel : results_.kernels) {
      if (kernel.launch) most = larger(most, kernel.launch->total_bytes);
    }
    return most;
  }

  const Inputs& inputs_;
  const Results& results_;
  const Settings& settings_;
  Rechecker rechecker_;
  std::vector<const JobResult*> failing_;  // Those that can be mended, the worst first.
  std::string path_;
  std::vector<Lever> levers_;
  std::vector<Remedy> remedies_;
};

}  // namespace

std::vector<Remedy> find_remedies(const Inputs& inputs, const Results& results, const Settings& settings) {
  return RemedySearch(inputs, results, settings).find();
}

}  // namespace fxfit
