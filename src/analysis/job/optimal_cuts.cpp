#include "analysis/job/optimal_cuts.h"

#include <algorithm>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"

namespace fxfit {
namespace {

// The best way found to cut everything before a boundary.
struct Way {
  size_t subgraphs = SIZE_MAX;
  Bytes crossing;
  size_t previous = 0;

  [[nodiscard]] bool exists() const { return subgraphs != SIZE_MAX; }
  [[nodiscard]] bool beats(const Way& other) const {
    return std::pair(subgraphs, crossing.at_least()) < std::pair(other.subgraphs, other.crossing.at_least());
  }
};

class CutSearch {
 public:
  CutSearch(CostModel& costs, const Pipeline& pipeline, const Settings& settings)
      : costs_(costs), pipeline_(pipeline), settings_(settings), boundaries_{0} {
    for (const TargetCall& call : pipeline.order.targets) {
      if (call.position > 0) boundaries_.push_back(call.position);
    }
    boundaries_.push_back(pipeline.order.all().end);
  }

  // The positions of each subgraph; none if no cuts fit.
  std::vector<Range> search() {
    const size_t last = boundaries_.size() - 1;
    std::vector<Way> ways(last + 1);
    ways[0].subgraphs = 0;
    size_t reach = 0;
    for (size_t from = 0; from < last; ++from) {
      // Once the end is reached, a later start cannot reach it with as few subgraphs unless it has fewer itself.
      if (!ways[from].exists() || ways[from].subgraphs >= ways[last].subgraphs) continue;
      reach = farthest(from, reach);
      for (size_t to = from + 1; to <= reach; ++to) {
        const Way way{ways[from].subgraphs + 1, ways[from].crossing + pipeline_.crossing[boundaries_[to]], from};
        if (way.beats(ways[to]) && fits_host(from, to)) ways[to] = way;
      }
    }
    std::vector<Range> subgraphs;
    for (size_t to = last; to > 0 && ways[last].exists(); to = ways[to].previous)
      subgraphs.push_back(between(ways[to].previous, to));
    std::reverse(subgraphs.begin(), subgraphs.end());
    return subgraphs;
  }

 private:
  [[nodiscard]] Range between(size_t from, size_t to) const { return {boundaries_[from], boundaries_[to]}; }

  // The device's need only grows as a subgraph's end moves on, and the last start's reach is a close guess.
  size_t farthest(size_t from, size_t guess) {
    Settings device_only = settings_;
    device_only.host_memory_bytes.reset();
    const auto fits = [&](size_t to) { return to == from || costs_.fits(pipeline_, between(from, to), device_only); };
    size_t fitting = from;
    size_t failing = boundaries_.size();
    size_t probe = std::max(guess, from);
    for (size_t step = 1; fitting + 1 < failing; step *= 2) {
      const bool went_up = fits(probe);
      (went_up ? fitting : failing) = probe;
      const size_t stride = std::min(step, std::max<size_t>((failing - fitting) / 2, 1));
      probe = went_up ? fitting + stride : failing - stride;
      step = stride;
    }
    return fitting;
  }

  bool fits_host(size_t from, size_t to) {
    if (!settings_.host_memory_bytes) return true;
    const bool may_offload = settings_.offload_hessians || settings_.calibration == Calibration::kAwq;
    if (may_offload) return costs_.fits(pipeline_, between(from, to), settings_);
    const Bytes host = costs_.memory().weights().resident + costs_.host_cache(pipeline_, between(from, to), settings_);
    return host.fits(*settings_.host_memory_bytes) == true;
  }

  CostModel& costs_;
  const Pipeline& pipeline_;
  const Settings& settings_;
  std::vector<uint32_t> boundaries_;
};

}  // namespace

OptimalCuts find_optimal_cuts(const Graph& graph, CostModel& costs, const Pipeline& pipeline, const EvenCuts& even,
                              const Settings& settings) {
  const std::vector<TargetCall>& targets = pipeline.order.targets;
  if (targets.size() > limits::kOptimalCutTargets) {
    fail("--cuts optimal: {} target calls are past the limit of {}", targets.size(), limits::kOptimalCutTargets);
  }
  OptimalCuts cuts{.even_subgraphs = static_cast<int64_t>(even.size())};
  for (size_t index = 1; index < even.size(); ++index)
    cuts.even_crossing_bytes += pipeline.crossing[even[index].positions.begin];

  auto target = targets.begin();
  for (Range positions : CutSearch(costs, pipeline, settings).search()) {
    SubgraphResult measured;
    costs.measure(pipeline, positions, settings, measured);
    OptimalSubgraph subgraph{.device_bytes = measured.device.total()};
    for (; target != targets.end() && target->position < positions.end; ++target) {
      subgraph.last_target = graph.modules[target->module].path;
      if (subgraph.target_count++ == 0) subgraph.first_target = subgraph.last_target;
    }
    cuts.subgraphs.push_back(subgraph);
    cuts.crossing_bytes += pipeline.crossing[positions.end];
  }
  return cuts;
}

}  // namespace fxfit
