#include "analysis/job/figures.h"

#include <algorithm>
#include <utility>

#include "analysis/calibration/pipeline/model_session.h"
#include "analysis/device/cpu_fallbacks.h"
#include "analysis/device/verdict.h"
#include "analysis/job/caveats.h"
#include "analysis/job/optimal_cuts.h"

namespace fxfit {
namespace {

// Measures the graph's own activations over one range of nodes after another, whatever Python or a calibration adds.
class ActivationMeter {
 public:
  struct Reading {
    Bytes peak;
    Bytes peak_with_workspace;
    std::shared_ptr<const Peak> moment;  // Null unless the meter explains, and there are nodes.
  };

  ActivationMeter(SizedModel& sized, bool explains)
      : sized_(sized),
        explains_(explains),
        events_(explains ? std::vector<EventSink*>{&peak_, &live_} : std::vector<EventSink*>{&peak_}) {}
  ~ActivationMeter() { events_.stop(); }

  Reading measure(const RunOrder& order, Range positions) {
    if (positions.empty()) return {};
    const Script script = sized_.memory.script(order, positions, View::kGraph, Extent::kBrief);
    frame_.clear();
    events_.mark({.step = script.nodes.front().index, .copy = script.copy_at(0)});
    peak_.restart();
    live_.restart();
    frame_ = player_.fetch(script);
    player_.play(script, frame_);
    return {peak_.peak_of_activations(Place::kDevice), peak_.peak(Place::kDevice), explains_ ? explain() : nullptr};
  }

 private:
  [[nodiscard]] std::shared_ptr<const Peak> explain() const {
    const Graph& graph = sized_.graph;
    const Holdings& worst = peak_.worst(Place::kDevice);
    const Node& node = graph.main.nodes[NodeId(worst.mark.step)];
    return std::make_shared<const Peak>(Peak{.node = name_of(graph.strings, {node.name, worst.mark.copy}),
                                             .op = std::string(graph.name_of(node.op)),
                                             .module = std::string(path_of(graph, {node.call, worst.mark.copy})),
                                             .live_bytes = worst[Purpose::kActivations],
                                             .workspace_bytes = worst[Purpose::kWorkspace],
                                             .largest = sized_.describe(live_.largest(kTensorsShown))});
  }

  SizedModel& sized_;
  bool explains_;
  PeakSink peak_;
  LiveAtPeakSink live_{peak_};
  Events events_;
  NodePlayer player_{events_};
  Frame frame_;
};

// Puts together one result's figures, from the job's runs and from its graph as it was traced.
class Measurer {
 public:
  Measurer(const Job& job, GraphResult& result) : job_(job), settings_(job.settings()), result_(result) {}

  void measure() {
    const bool is_whole = settings_.residency == Residency::kWhole;
    RunOutcome cut = run_in_subgraphs(is_whole);
    set_subgraphs(cut);
    if (settings_.cuts == Cuts::kOptimal) result_.optimal_cuts = find_optimal_cuts(job_, cut);
    RunOutcome at_once = is_whole || !settings_.calibrates()
                             ? job_.run_at_once(is_whole ? RunDetail::kFigures : RunDetail::kVerdict)
                             : estimate_at_once(cut);
    set_whole_model(at_once);
    RunOutcome& outcome = is_whole ? at_once : cut;
    result_.run = std::move(outcome.run);
    if (settings_.timeline) result_.run.timeline = job_.run(RunDetail::kTimeline).run.timeline;
    if (result_.run.device.fits == false) try_cheap_changes();
    if (settings_.mask == Mask::kNone && !settings_.mask_is_given && job_.passes(result_.run)) try_with_mask();

    add(outcome.findings);
    result_.unmodelled_ops = unmodelled_ops(job_.sized());
    result_.cpu_fallbacks = cpu_fallbacks(job_.model().graph(), settings_.backend, outcome.library_calls);
    if (!(result_.whole_model.device.total() + result_.run.host.total()).known()) {
      const std::string& cache_failure = job_.model().graph().kv_cache_failure;
      if (!cache_failure.empty() && is_whole && settings_.kv_cache) add({UnsizedCache{cache_failure}});
      add(unknown_sizes(job_.sized(), job_.symbols()));
    }
  }

 private:
  void add(const Findings& findings) {
    result_.findings.insert(result_.findings.end(), findings.begin(), findings.end());
  }

  // Where the allocator alone fails the run, a second run finds the subgraphs in which it does.
  [[nodiscard]] RunOutcome run_in_subgraphs(bool is_whole) const {
    RunOutcome outcome = job_.run_in_subgraphs(is_whole ? RunDetail::kVerdict : RunDetail::kFigures);
    const auto seems_to_fit = [](const SubgraphNeed& need) { return need.fits == true; };
    if (outcome.run.device.fits == false && replays_allocator(settings_) &&
        std::ranges::any_of(outcome.subgraphs, seems_to_fit)) {
      outcome.subgraphs = job_.run_in_subgraphs(RunDetail::kSubgraphs).subgraphs;
    }
    return outcome;
  }

  void set_subgraphs(const RunOutcome& outcome) {
    const EvenCuts cuts = job_.cuts();
    ActivationMeter meter(job_.as_traced(), false);
    ActivationMeter explainer(job_.as_traced(), true);
    const bool ran_as_traced =
        !settings_.calibrates() && &job_.sized() == &job_.as_traced() && job_.sized().memory.views_agree();
    const auto bytes = [](const SubgraphNeed& need) { return need.device.total().at_least(); };
    const SubgraphNeed& largest = *std::ranges::max_element(outcome.subgraphs, {}, bytes);
    const std::optional<int64_t> batches =
        settings_.calibrates() ? batches_per_rank(job_.model().graph(), job_.sizes(), settings_) : 1;
    for (size_t index = 0; index < cuts.size(); ++index) {
      const Range positions = cuts[index].positions;
      const SubgraphNeed& need = outcome.subgraphs[index];
      ActivationMeter::Reading activations{need.peak_of_activations};
      if (&need == &largest || need.fits == false || settings_.timeline) {
        activations = explainer.measure(job_.order(), positions);
      } else if (!ran_as_traced) {
        activations = meter.measure(job_.order(), positions);
      }
      SubgraphResult& subgraph = result_.subgraphs[index];
      subgraph.peak_activation_bytes = activations.peak;
      subgraph.peak = activations.moment;
      subgraph.device = need.device;
      subgraph.fits = need.fits;
      subgraph.statistics_bytes = need.statistics;
      if (outcome.run.runs_subgraphs) {
        const Bytes one_batch = larger(job_.crossing()[positions.begin], job_.crossing()[positions.end]);
        subgraph.host_cache_bytes = batches ? one_batch * *batches : one_batch + Bytes::unknown();
      }
      subgraph.host_bytes = outcome.run.host.model + (subgraph.host_cache_bytes + need.offloaded) * settings_.ranks;
      if (settings_.host_memory_bytes) {
        subgraph.host_fits = (subgraph.host_bytes + outcome.run.host.process).fits(*settings_.host_memory_bytes);
      }
    }
  }

  // A calibration that was not asked about is not run: every weight, all statistics and the worst of the rest.
  [[nodiscard]] RunOutcome estimate_at_once(const RunOutcome& cut) const {
    DeviceSplit split{.weights = job_.sized().weights.resident};
    Bytes rest = cut.run.runs_subgraphs ? Bytes() : cut.run.device.allocated;
    for (const SubgraphNeed& need : cut.subgraphs) {
      split.statistics += excess(need.statistics, need.offloaded);
      const Bytes own = need.device.activations + need.device.solver;
      if (own.at_least() > rest.at_least()) split.activations = need.device.activations;
      rest = larger(rest, own);
    }
    split.solver = excess(rest, Bytes(split.activations.at_least()));
    RunOutcome outcome{.subgraphs = {{split}}};
    const Bytes extra = excess(cut.run.device.reserved, cut.run.device.allocated);
    outcome.run.device.fits = fits_device({}, split.total() + extra, settings_);
    return outcome;
  }

  void set_whole_model(const RunOutcome& at_once) {
    const RunOrder& program = job_.model().program();
    const auto activations = ActivationMeter(job_.as_traced(), true).measure(program, program.all());
    result_.whole_model = {at_once.subgraphs.front().device, at_once.run.device.fits, activations.moment};
    result_.peak_activation_bytes = activations.peak;
    result_.peak_with_workspace_bytes = activations.peak_with_workspace;
    result_.weight_bytes = job_.sized().weights.read;
    result_.unread_weight_bytes = job_.sized().weights.unread;
  }

  void try_cheap_changes() {
    const auto reserved_if_it_fits = [&](auto edit) -> std::optional<Bytes> {
      const Job job = job_.edited(edit);
      if (job.run(RunDetail::kPassOrFail).run.device.fits != true) return std::nullopt;
      return job.run(RunDetail::kFigures).run.device.reserved;
    };
    RunResult& run = result_.run;
    if (settings_.mask == Mask::kPadded) {
      run.reserved_without_mask = reserved_if_it_fits([](Settings& next) { next.mask = Mask::kNone; });
    }
    if (settings_.calibrates() && settings_.allocator == Allocator::kCaching &&
        run.device.allocated.fits(*settings_.allocator_room()) == true) {
      run.device.reserved_if_expandable =
          reserved_if_it_fits([](Settings& next) { next.allocator = Allocator::kExpandable; });
    }
  }

  void try_with_mask() {
    if (!settings_.device && !settings_.host_memory_bytes) return;
    if (!job_.edited([](Settings& next) { next.mask = Mask::kPadded; }).passes()) add({PaddingWouldFail()});
  }

  const Job& job_;
  const Settings& settings_;
  GraphResult& result_;
};

}  // namespace

void measure_job(const Job& job, GraphResult& result) { Measurer(job, result).measure(); }

}  // namespace fxfit
