#include "analysis/job/host_overhead.h"

namespace fxfit {
namespace {

// The resident size of Python once it has imported llm-compressor, with PyTorch's build for the CPU.
constexpr Bytes kProcess(int64_t{472} << 20);

}  // namespace

void add_host_overhead(const SizedModel& /*sized*/, const Settings& settings, HostNeed& host) {
  host.process = kProcess * settings.ranks;
}

}  // namespace fxfit
