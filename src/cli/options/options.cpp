#include "cli/options/options.h"

#include <algorithm>
#include <cstdlib>
#include <thread>
#include <utility>

#include "fxfit/core/error.h"
#include "fxfit/core/units.h"

namespace fxfit {
namespace {

constexpr const char* kRatioVariable = "INDUCTOR_ASCEND_SYMBOLIC_GROUP_MAX_BENCHMARK_MEMORY_RATIO";

void refuse_two_devices(const GivenOptions& given) {
  if (!given.contains("device") || !given.contains("device-memory")) return;
  fail("{}: give a preset or a memory size, not both", given.at("device-memory").place);
}

GivenOptions merge(const GivenOptions& from_command_line, GivenOptions given) {
  refuse_two_devices(from_command_line);
  refuse_two_devices(given);
  if (from_command_line.contains("device")) given.erase("device-memory");
  if (from_command_line.contains("device-memory")) given.erase("device");
  for (const auto& [name, option] : from_command_line) given[name] = option;
  const char* ratio = std::getenv(kRatioVariable);
  if (ratio != nullptr && *ratio != '\0') given.emplace("benchmark-memory-ratio", GivenOption{{ratio}, kRatioVariable});
  return given;
}

void check_combinations(const Options& options) {
  const Settings& settings = options.settings;
  constexpr std::string_view kNeedsDevice = "needs a device size; give --device or --device-memory";
  if (!settings.device) {
    if (options.command == Command::kPlan && !options.maximize) fail("plan {}", kNeedsDevice);
    if (settings.fail_on_fallback) fail("--fail-on-fallback {}", kNeedsDevice);
    if (settings.cuts == Cuts::kOptimal) fail("--cuts optimal {}", kNeedsDevice);
    if (options.maximize && !settings.host_memory_bytes) fail("--maximize {}, or --host-memory", kNeedsDevice);
  } else if (settings.reserve_bytes >= settings.device->memory_bytes) {
    fail("--reserve: {} leaves nothing of the device's {}", format_size(settings.reserve_bytes),
         format_size(settings.device->memory_bytes));
  }
  if (options.command == Command::kPlan && settings.residency == Residency::kWhole && !options.maximize) {
    fail("plan searches for cuts, which --residency whole rules out; use it with --maximize, or with check");
  }
  if (std::count(options.paths.begin(), options.paths.end(), "-") + (options.baseline == "-" ? 1 : 0) > 1) {
    fail("standard input can be read only once");
  }
  for (const std::string& path : {options.junit, options.markdown, options.html}) {
    if (options.json && (path == "-" || path == "/dev/stdout"))
      fail("--json takes standard output; write the other output to a file");
  }
}

// Whoever gives one of these expects calibration in the figures.
void warn_of_idle_options(const GivenOptions& from_command_line, Options& options) {
  const Calibration method = options.settings.calibration;
  for (const char* name : {"samples", "ignore", "offload-hessians"}) {
    if (method != Calibration::kNone || !from_command_line.contains(name)) continue;
    options.warnings.push_back(fmt::format("--{} has no effect without --calibration", name));
  }
  if (method == Calibration::kAwq && std::exchange(options.settings.offload_hessians, false)) {
    options.warnings.emplace_back("--offload-hessians has no effect on AWQ, which keeps no Hessians");
    options.keeps.offloading = false;
  }
}

}  // namespace

Options resolve_options(Command command, std::vector<std::string> paths, const GivenOptions& from_command_line,
                        GivenOptions from_config) {
  const GivenOptions given = merge(from_command_line, std::move(from_config));
  Options options{
      .command = command, .paths = std::move(paths), .jobs = std::max(std::thread::hardware_concurrency(), 1U)};
  if (given.contains("ignore")) options.settings.ignore.clear();
  for (const OptionSpec& spec : option_specs()) {
    const auto option = given.find(spec.name);
    // One config file serves every command, and each takes what applies to it.
    if (option == given.end() || !spec.belongs_to(command)) continue;
    try {
      for (const std::string& value : option->second.values) spec.apply(value, options);
    } catch (const Error& error) {
      throw error.at(option->second.place);
    }
  }
  options.keeps = {.targets_per_subgraph = given.contains("targets-per-subgraph"),
                   .offloading = given.contains("offload-hessians"),
                   .reserve = given.contains("reserve")};
  if (command == Command::kPlan && options.settings.device && !options.keeps.reserve) {
    options.settings.reserve_bytes = default_plan_reserve(options.settings.device->memory_bytes);
  }
  check_combinations(options);
  warn_of_idle_options(from_command_line, options);
  return options;
}

}  // namespace fxfit
