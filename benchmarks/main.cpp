// inner_loops [GOOGLE_BENCHMARK_OPTION...] [EXPORT]: each case on seeded programs of several sizes, and on the export.
#include <fmt/format.h>

#include <cstdio>
#include <functional>
#include <memory>
#include <optional>

#include "cases.h"
#include "fxfit/core/error.h"
#include "fxfit/read/input_bytes.h"
#include "synthetic_export.h"

namespace fxfit::benchmarks {
namespace {

// A workload is made when a case first needs it, so that a filtered run pays for no other.
struct Source {
  std::string name;
  std::function<std::string()> bytes;
  std::shared_ptr<std::optional<Workload>> made = std::make_shared<std::optional<Workload>>();

  [[nodiscard]] const Workload& workload() const { return made->has_value() ? **made : made->emplace(bytes()); }
};

std::vector<Source> list_sources(const char* export_path) {
  std::vector<Source> sources;
  for (int layers : {10, 100, 1000}) {
    sources.push_back({fmt::format("layers:{}", layers), [layers] { return synthetic_export(layers); }});
  }
  if (export_path != nullptr) {
    sources.push_back({"export", [export_path] { return std::string(InputBytes(export_path).text().view()); }});
  }
  return sources;
}

void register_cases(const std::vector<Case>& cases, const std::vector<Source>& sources) {
  for (const Case& each : cases) {
    for (const Source& source : sources) {
      benchmark::RegisterBenchmark(fmt::format("{}/{}", each.name, source.name).c_str(),
                                   [each, source](benchmark::State& state) { each.run(state, source.workload()); });
    }
  }
}

}  // namespace
}  // namespace fxfit::benchmarks

int main(int argc, char** argv) try {
  using namespace fxfit::benchmarks;
  benchmark::Initialize(&argc, argv);
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) fxfit::fail("expected Google Benchmark's options and one export");
  const std::vector<Source> sources = list_sources(argc == 2 ? argv[1] : nullptr);
  register_cases(phase_cases(), sources);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
} catch (const std::exception& error) {
  std::fprintf(stderr, "inner_loops: %s\n", error.what());
  return 2;
}
