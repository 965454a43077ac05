#include "cli/options/idle_options.h"

#include <fmt/format.h>

#include <string_view>

namespace fxfit {
namespace {

// Options that act only if something holds.
struct Need {
  bool is_met;
  std::string_view otherwise;
  std::vector<std::string_view> options;
};

std::vector<Need> needs_of(const Options& options, const Found& found) {
  const Settings& settings = options.settings;
  return {
      {found.models, "without a model to export", {"trust-remote-code", "dtype", "static", "images", "image-size"}},
      {found.graphs,
       "without a graph",
       {"host-memory", "residency", "targets", "targets-per-subgraph", "cuts", "shape", "attention", "mask",
        "schema-key", "recipe", "calibration", "pipeline", "ranks", "weights", "samples", "ignore",
        "offload-hessians"}},
      {found.graphs || found.programs,
       "without a graph or a wrapper",
       {"dim", "reserve", "backend", "allocator", "runtime-memory", "timeline"}},
      {found.programs, "without a wrapper", {"step-state"}},
      {found.kernels, "without a kernel", {"fail-on-fallback", "benchmark-memory-ratio", "group-rounding"}},
      {settings.device.has_value(),
       "without --device or --device-memory",
       {"reserve", "runtime-memory", "benchmark-memory-ratio"}},
      {settings.calibrates(),
       "without --calibration or --recipe",
       {"samples", "ignore", "offload-hessians", "pipeline"}},
      {settings.recipe == nullptr, "beside --recipe, whose modifiers have their own", {"ignore"}},
      {settings.recipe != nullptr || settings.calibration == Calibration::kAwq, "without AWQ", {"offload-awq-cache"}},
      {settings.calibration != Calibration::kAwq, "on AWQ, which keeps no Hessians", {"offload-hessians"}},
  };
}

}  // namespace

std::vector<std::string> idle_option_warnings(const Options& options, const Found& found) {
  std::vector<std::string_view> expected(options.typed.begin(), options.typed.end());
  if (options.command == Command::kCheck) {
    if (options.settings.fail_on_fallback) expected.emplace_back("fail-on-fallback");
    if (options.settings.host_memory_bytes) expected.emplace_back("host-memory");
  }
  std::vector<std::string> warnings;
  for (const Need& need : needs_of(options, found)) {
    if (need.is_met) continue;
    for (std::string_view option : need.options) {
      if (std::erase(expected, option) > 0)
        warnings.push_back(fmt::format("--{} has no effect {}", option, need.otherwise));
    }
  }
  return warnings;
}

}  // namespace fxfit
