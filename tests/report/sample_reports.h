#pragma once

#include <string>

#include "fxfit/report/report.h"
#include "fxfit/report/sink.h"

namespace fxfit::test {

inline constexpr int64_t kGiB = int64_t{1} << 30;

// A report on one graph with no subgraphs yet, for a device of this size.
inline Report report_for(int64_t device_bytes) {
  Report report;
  report.settings.device = Device{device_bytes};
  GraphResult& graph = report.graphs.emplace_back();
  graph.path = "model.pt2";
  graph.patterns = {"Layer"};
  graph.run.runs_subgraphs = true;
  graph.shapes = {{"input_ids", {2, 128}}};
  return report;
}

// Its need is all weights, and counts towards the run.
inline SubgraphResult& add_subgraph(Report& report, std::string_view target, Bytes need) {
  GraphResult& graph = report.graphs.back();
  SubgraphResult& subgraph = graph.subgraphs.emplace_back();
  subgraph.targets = {graph.name_lists.size(), graph.name_lists.size() + 1};
  graph.name_lists.push_back({graph.strings.add(target)});
  subgraph.device.weights = need;
  subgraph.fits = need.fits(report.settings.device_budget().value_or(0));
  DeviceNeed& run = graph.run.device;
  run.allocated = run.reserved = larger(run.allocated, need);
  run.fits = run.reserved.fits(report.settings.device_budget().value_or(0));
  return subgraph;
}

inline KernelResult fallback(std::string name, FallbackReason reason = FallbackReason::kOverBudget) {
  return {.name = std::move(name),
          .path = "output_code.py",
          .line = 12,
          .decision = KernelDecision::kFallback,
          .reason = reason};
}

template <class Write>
std::string written_by(Write&& write) {
  std::string text;
  Sink sink([&](std::string_view chunk) { text += chunk; });
  write(sink);
  return text;
}

}  // namespace fxfit::test
