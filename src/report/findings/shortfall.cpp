#include "report/findings/shortfall.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "fxfit/core/text.h"
#include "fxfit/core/units.h"
#include "report/findings/figures.h"
#include "report/findings/wording.h"

namespace fxfit {
namespace {

struct Term {
  Bytes bytes;
  std::string name;
};

// The first term, and each other that is not nothing.
std::vector<std::string> spell_terms(const std::vector<Term>& terms) {
  std::vector<std::string> spelled;
  for (const Term& term : terms) {
    if (term.bytes != Bytes()) spelled.push_back(format_size(term.bytes) + " " + term.name);
  }
  if (spelled.empty()) spelled.push_back(format_size(Bytes()) + " " + terms.front().name);
  return spelled;
}

std::string listed(const std::vector<Term>& terms) { return fmt::to_string(fmt::join(spell_terms(terms), ", ")); }

std::string added_up(const std::vector<Term>& terms, Bytes sum, std::optional<int64_t> limit) {
  const std::vector<std::string> spelled = spell_terms(terms);
  std::string text = fmt::to_string(fmt::join(spelled, " + "));
  if (spelled.size() > 1) text += " = " + format_size(sum);
  if (!limit) return text;
  text += fmt::format("{} of {}", spelled.size() > 1 ? "" : ",", format_size(*limit));
  if (sum.at_least() > *limit) return text + ": short by " + format_size(excess(sum, Bytes(*limit)));
  return sum.known() ? fmt::format("{}: {} left", text, format_size(*limit - sum.at_least())) : text;
}

// What is within the budget can still fail, where the allocator finds no place for it.
std::string over_budget(Bytes need, int64_t budget, std::string_view verb = "needs") {
  if (need.at_least() <= budget) {
    return fmt::format("allocates {} of the {} available, which leaves the allocator too little", format_size(need),
                       format_size(budget));
  }
  return fmt::format("{} {}, {} more than the {} available", verb, format_size(need),
                     format_size(need.at_least() - budget), format_size(budget));
}

std::string holdings(const BytesByPurpose& split, const Settings& settings) {
  using enum Purpose;
  std::vector<Term> terms = {{split.of(kWeights), "of weights"},
                             {split.of(kOptimizer), settings.step_state_bytes ? "of step state" : "for the optimizer"},
                             {split.of(kGradients), "of gradients"},
                             {split.of(kInputs), "of inputs"},
                             {split.of(kStatistics), fmt::format("of {}", statistics_noun(settings.calibration))},
                             {split.of(kKvCache), "of KV cache"},
                             {split.of(kActivations), "of activations"},
                             {split.of(kTensors), "of tensors"},
                             {split.of(kWorkspace), "of workspace"},
                             {split.of(kSolver), "for the solver"},
                             {split.of(kCache), "of cached activations"}};
  if (split.total() != Bytes()) std::erase_if(terms, [](const Term& term) { return term.bytes == Bytes(); });
  return listed(terms);
}

// ", while solving mlp.down_proj".
std::string during(Phase phase, std::string_view module) {
  if (module.empty()) return phase == Phase::kRunning ? "" : fmt::format(", while {}", spelling(phase));
  if (phase == Phase::kRunning) return ", in " + excerpt(module);
  return fmt::format(", while {} {}", phase == Phase::kSearching ? "searching for the scales of" : spelling(phase),
                     excerpt(module));
}

std::string subgraph_moment(const GraphResult& graph, const SubgraphResult& subgraph, const Settings& settings) {
  const DeviceSplit& split = subgraph.device;
  const std::string parts =
      holdings({{split.weights, split.statistics, split.activations, Bytes(), split.solver}}, settings);
  const Peak* peak = subgraph.peak.get();
  if (split.linear || split.phase != Phase::kRunning || peak == nullptr)
    return parts + during(split.phase, graph.strings[split.linear]);
  return fmt::format("{}, at node {}{}", parts, excerpt(peak->node),
                     peak->module.empty() ? "" : " in " + excerpt(peak->module));
}

std::vector<Term> host_terms(const HostNeed& need) {
  const bool saving_is_worse = need.saving.at_least() > need.growth.at_least();
  return {{need.model, "of weights"},
          {need.loading, "from loading"},
          {need.process, "for the process"},
          {larger(need.growth, need.saving), saving_is_worse ? "for saving" : "added by the run"}};
}

}  // namespace

std::string subgraph_subject(const GraphResult& graph, size_t index) {
  const auto targets = graph.names(graph.subgraphs[index].targets);
  if (targets.empty()) return fmt::format("subgraph {}", index);
  const std::string last = targets.size() == 1 ? "" : " to " + excerpt(graph.strings[targets.back().id]);
  return fmt::format("subgraph {} ({}{})", index, excerpt(graph.strings[targets.front().id]), last);
}

std::string describe_moment(const Moment& moment, const Settings& settings) {
  const std::string parts = holdings(moment.device, settings);
  if (!moment.program.empty())
    return fmt::format("{}, at line {} of the {} program", parts, moment.line, moment.program);
  constexpr size_t kPathWidth = 80;
  if (!moment.file.empty()) return fmt::format("{}, at {}:{}", parts, shorten(moment.file, kPathWidth), moment.line);
  return parts + during(moment.phase, moment.module) +
         (moment.modifier.empty() ? "" : fmt::format(" ({})", excerpt(moment.modifier)));
}

std::string device_sum(const DeviceNeed& need, const Settings& settings) {
  const Bytes extra = settings.allocator == Allocator::kNone ? Bytes() : excess(need.reserved, need.allocated);
  return added_up({{need.allocated, "allocated"},
                   {extra, "allocator's extra"},
                   {Bytes(settings.runtime_bytes), "runtime"},
                   {Bytes(settings.reserve_bytes), "reserve"}},
                  device_total(need, settings),
                  settings.device ? std::optional(settings.device->memory_bytes) : std::nullopt);
}

std::string host_sum(const HostNeed& need, const Settings& settings) {
  return added_up(host_terms(need), need.total(), settings.host_memory_bytes);
}

std::string device_shortfall(const RunResult& run, const Settings& settings) {
  const DeviceNeed& need = run.device;
  const Bytes extra = excess(need.reserved, need.allocated);
  return fmt::format("{}: {}{}", over_budget(need.reserved, settings.allocator_room().value_or(0)),
                     describe_moment(run.worst, settings),
                     extra.at_least() > 0 ? fmt::format("; and {} more for the allocator", format_size(extra)) : "");
}

std::string subgraph_shortfall(const GraphResult& graph, const SubgraphResult& subgraph, const Settings& settings) {
  // An allocator needs more than this, which is worked out for the run alone.
  const std::string_view verb = settings.allocator == Allocator::kNone ? "needs" : "allocates";
  return over_budget(subgraph.device.total(), settings.allocator_room().value_or(0), verb) + ": " +
         subgraph_moment(graph, subgraph, settings);
}

std::string host_shortfall(const HostNeed& need, const Settings& settings) {
  return over_budget(need.total(), settings.host_memory_bytes.value_or(0)) + ": " + listed(host_terms(need));
}

std::string launch_shortfall(const Launch& launch, const Settings& settings) {
  return fmt::format("{}: {} of benchmarks, beside the {} that its program holds",
                     over_budget(launch.total_bytes, settings.allocator_room().value_or(0)),
                     format_size(launch.total_bytes.at_least() - launch.live_bytes.at_least()),
                     format_size(launch.live_bytes));
}

}  // namespace fxfit
