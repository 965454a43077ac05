// The product's inner loops. The counters are answers, which scripts/benchmark.py compares with the peers'.
#include <set>

#include "analysis/memory/liveness.h"
#include "analysis/modules/targets.h"
#include "analysis/partition/partition.h"
#include "cases.h"
#include "fxfit/report/json_report.h"

namespace fxfit::benchmarks {
namespace {

void read_export(benchmark::State& state, const Workload& workload) {
  repeat(state, workload.calls.size(), [&] { return workload.read(); });
  state.SetBytesProcessed(state.iterations() * static_cast<int64_t>(workload.bytes.size()));
}

void partition(benchmark::State& state, const Workload& workload) {
  const Targets targets = select_targets(workload.graph, workload.sizes, {});
  repeat(state, workload.graph.main.nodes.size(), [&] {
    const RunOrder order = pipeline_order(workload.graph, targets.modules);
    GraphResult result;
    list_subgraphs(workload.graph, order, EvenCuts(order, 1), result);
    return result;
  });
}

void schema_keys(benchmark::State& state, const Workload& workload) {
  repeat(state, workload.calls.size(), [&] { return number_schemas(workload); });
  const std::vector<size_t> numbers = number_schemas(workload);
  state.counters["calls"] = static_cast<double>(numbers.size());
  state.counters["found"] = static_cast<double>(std::set(numbers.begin(), numbers.end()).size());
}

void argument_walk(benchmark::State& state, const Workload& workload) {
  repeat(state, workload.calls.size(), [&] { return walk_arguments(workload); });
  state.counters["calls"] = static_cast<double>(workload.calls.size());
  state.counters["found"] = static_cast<double>(walk_arguments(workload).count);
}

void liveness(benchmark::State& state, const Workload& workload) {
  const Graph& graph = workload.graph;
  const Storages storages = assign_storages(graph, workload.sizes, operator_traits(graph));
  const RunOrder order = program_order(graph);
  repeat(state, order.nodes.size(), [&] {
    LivenessTracer tracer(graph, storages);
    return tracer.trace(order, order.all(), View::kGraph).ranges.size();
  });
}

void write_report(benchmark::State& state, const Workload& workload) {
  Report report;
  report.graphs.push_back(workload.check());
  size_t written = 0;
  repeat(state, workload.graph.main.nodes.size(), [&] {
    Sink sink([&](std::string_view chunk) { written += chunk.size(); });
    write_json_report(report, sink);
    return written;
  });
  state.SetBytesProcessed(static_cast<int64_t>(written));
}

}  // namespace

std::vector<Case> phase_cases() {
  return {{"read_export", read_export},     {"partition", partition}, {"schema_keys", schema_keys},
          {"argument_walk", argument_walk}, {"liveness", liveness},   {"write_report", write_report}};
}

}  // namespace fxfit::benchmarks
