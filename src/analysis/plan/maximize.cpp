#include "analysis/modules/targets.h"
#include "analysis/plan/plan_trials.h"
#include "fxfit/analysis/plan.h"
#include "fxfit/core/error.h"

namespace fxfit {
namespace {

// Far past any real batch, length or count.
constexpr int64_t kLargestTried = int64_t{1} << 40;
// Each number of batches up to this has its best batch size tried.
constexpr int64_t kBatchCountsTried = 1024;

class Maximizer {
 public:
  Maximizer(const Graph& graph, const Settings& settings, Quantity quantity)
      : settings_(settings),
        quantity_(quantity),
        trials_(graph, settings),
        trial_(trials_.as_given(settings.attention)) {
    const Graph& split = trials_.graph();
    Targets targets = select_targets(split, trial_->sizes, settings.targets);
    patterns_ = std::move(targets.patterns);
    order_ = pipeline_order(split, targets.modules);
    program_ = program_order(split);
    if (quantity == Quantity::kSamples) {
      if (settings.calibration == Calibration::kNone) fail("--maximize samples needs --calibration");
      return;
    }
    symbol_ = trials_.symbol_of(quantity == Quantity::kBatch ? kBatchDimension : kSequenceDimension);
    if (symbol_) return;
    const std::optional<int64_t> size = quantity == Quantity::kBatch ? trial_->batch : trial_->sequence;
    if (!size) fail("--maximize {}: the first input has no such dimension", spelling(quantity));
    fail("--maximize {}: that dimension is static, fixed at {}; export again with it dynamic", spelling(quantity),
         *size);
  }

  PlanResult run(KeptChoices keeps) {
    const auto passes = [&](int64_t value) { return passes_at(value); };
    const std::optional<int64_t> start = largest_start();
    const int64_t value = start ? last_passing(*start, kLargestTried, passes) : 1;
    if (value == kLargestTried) {
      fail("--maximize {}: no budget that was given limits it{}", spelling(quantity_),
           settings_.host_memory_bytes ? "" : "; give --host-memory");
    }
    move_to(value);
    Plan plan = trial_->measure(trial_->costs.pipeline(order_), trial_->settings);
    plan.settings.targets = patterns_;
    if (settings_.residency == Residency::kWhole) plan.device_bytes = whole_model().device.total();
    PlanResult result = trials_.conclude(std::move(plan), start.has_value(), keeps);
    result.maximized = quantity_;
    return result;
  }

 private:
  // The host caches whole batches, so its need drops wherever a larger batch size takes one batch fewer.
  std::optional<int64_t> largest_start() {
    if (quantity_ == Quantity::kBatch && settings_.calibration != Calibration::kNone && settings_.host_memory_bytes) {
      int64_t tried = 0;
      for (int64_t batches = 1; batches <= std::min(settings_.samples, kBatchCountsTried); ++batches) {
        const int64_t batch = std::min(ceil_div(settings_.samples, batches), kLargestTried);
        if (std::exchange(tried, batch) != batch && passes_at(batch)) return batch;
      }
    }
    // The given size comes first, since at 1 a window or a stride may leave no valid size.
    const std::optional<int64_t> given = symbol_ ? trials_.given_value(symbol_) : settings_.samples;
    for (int64_t value = std::min(given.value_or(1), kLargestTried); value >= 1; value /= 2) {
      if (passes_at(value)) return value;
    }
    return std::nullopt;
  }

  void move_to(int64_t value) {
    if (symbol_) {
      trial_ = trials_.with(symbol_, value, settings_.attention);
    } else {
      trial_->settings.samples = value;
    }
  }

  WholeModelResult whole_model() {
    WholeModelResult whole;
    trial_->costs.measure_whole(program_, trial_->settings, whole);
    return whole;
  }

  bool passes_at(int64_t value) {
    try {
      move_to(value);
      Settings for_subgraphs = trial_->settings;
      if (settings_.residency == Residency::kWhole && settings_.device) {
        if (whole_model().fits != true) return false;
        for_subgraphs.device.reset();
      }
      return trial_->fits(trial_->costs.pipeline(order_), for_subgraphs, suspect_);
    } catch (const Error&) {  // A size overflows, or is negative.
      return false;
    }
  }

  const Settings& settings_;
  Quantity quantity_;
  PlanTrials trials_;
  std::unique_ptr<Trial> trial_;
  SymbolId symbol_;  // None for the samples.
  std::vector<std::string> patterns_;
  RunOrder order_;
  RunOrder program_;
  size_t suspect_ = SIZE_MAX;
};

}  // namespace

PlanResult maximize(const Graph& graph, const Settings& settings, KeptChoices keeps, Quantity quantity) {
  return Maximizer(graph, settings, quantity).run(keeps);
}

}  // namespace fxfit
