#include "analysis/job/optimal_cuts.h"

#include <algorithm>

#include "analysis/job/monotone_search.h"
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

// A shortest path over the places at which a job can be cut.
class CutSearch {
 public:
  explicit CutSearch(const Job& job) : job_(job), boundaries_{0} {
    for (const TargetCall& call : job.order().targets) {
      if (call.position > 0) boundaries_.push_back(call.position);
    }
    boundaries_.push_back(job.order().all().end);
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
        const Way way{ways[from].subgraphs + 1, ways[from].crossing + job_.crossing()[boundaries_[to]], from};
        if (way.beats(ways[to]) && (!job_.settings().host_memory_bytes || job_.passes(run(from, to)))) ways[to] = way;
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

  // What comes before a subgraph leaves its outputs on the device, so one target of that is run too.
  [[nodiscard]] RunResult run(size_t from, size_t to) const {
    std::vector<Range> subgraphs{between(from, to)};
    if (from > 0 && job_.settings().calibrates()) subgraphs.insert(subgraphs.begin(), between(from - 1, from));
    return job_.run_in_subgraphs(subgraphs, RunDetail::kVerdict).run;
  }

  // The device's need only grows as a subgraph's end moves on, and the last start's reach is a close guess.
  [[nodiscard]] size_t farthest(size_t from, size_t guess) const {
    const auto fits = [&](int64_t to) {
      return !job_.settings().device || run(from, static_cast<size_t>(to)).device.fits == true;
    };
    return static_cast<size_t>(
        last_passing(static_cast<int64_t>(from), std::ssize(boundaries_) - 1, static_cast<int64_t>(guess), fits));
  }

  const Job& job_;
  std::vector<uint32_t> boundaries_;
};

}  // namespace

OptimalCuts find_optimal_cuts(const Job& job) {
  const Graph& graph = job.model().graph();
  const std::vector<TargetCall>& targets = job.order().targets;
  if (targets.size() > limits::kOptimalCutTargets) {
    throw Refusal(TooManyTargetsToCut{std::ssize(targets), limits::kOptimalCutTargets});
  }
  const EvenCuts even = job.cuts();
  OptimalCuts cuts{.even_subgraphs = static_cast<int64_t>(even.size())};
  for (size_t index = 1; index < even.size(); ++index) {
    cuts.even_crossing_bytes += job.crossing()[even[index].positions.begin];
  }

  const std::vector<Range> subgraphs = CutSearch(job).search();
  const std::vector<SubgraphNeed> needs = job.run_in_subgraphs(subgraphs, RunDetail::kVerdict).subgraphs;
  auto target = targets.begin();
  for (size_t index = 0; index < subgraphs.size(); ++index) {
    OptimalSubgraph subgraph{.device_bytes = needs[index].device.total()};
    for (; target != targets.end() && target->position < subgraphs[index].end; ++target) {
      subgraph.last_target = graph.modules[target->module].path;
      if (subgraph.target_count++ == 0) subgraph.first_target = subgraph.last_target;
    }
    cuts.subgraphs.push_back(subgraph);
    cuts.crossing_bytes += job.crossing()[subgraphs[index].end];
  }
  return cuts;
}

}  // namespace fxfit
