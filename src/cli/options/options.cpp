#include "cli/options/options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>
#include <utility>

#include "cli/io/file_errors.h"
#include "cli/io/output.h"
#include "fxfit/core/error.h"
#include "fxfit/core/text.h"
#include "fxfit/core/units.h"
#include "fxfit/read/recipe.h"

namespace fxfit {
namespace {

constexpr const char* kRatioVariable = "INDUCTOR_ASCEND_SYMBOLIC_GROUP_MAX_BENCHMARK_MEMORY_RATIO";

// Two options that say the same thing in different ways.
struct Alternatives {
  const char* first;
  const char* second;
  const char* choice;
};
constexpr auto kAlternatives = std::to_array<Alternatives>({
    {"device", "device-memory", "a preset or a memory size"},
    {"recipe", "calibration", "--recipe or --calibration"},
});

GivenOptions merge(const GivenOptions& from_command_line, GivenOptions given) {
  for (const auto& [first, second, choice] : kAlternatives) {
    for (const GivenOptions* source : {&from_command_line, &std::as_const(given)}) {
      if (source->contains(first) && source->contains(second))
        fail("{}: give {}, not both", source->at(second).place, choice);
    }
    if (from_command_line.contains(first)) given.erase(second);
    if (from_command_line.contains(second)) given.erase(first);
  }
  // A config file may have come with the model.
  if (const auto trust = given.find("trust-remote-code"); trust != given.end()) {
    fail("{}: only the command line can give it", trust->second.place);
  }
  for (const auto& [name, option] : from_command_line) given[name] = option;
  return given;
}

// As _parse_float_env in torch_npu's _inductor/config.py: Python's float(), and the default for a bad value.
void read_ratio_variable(Options& options) {
  const char* text = std::getenv(kRatioVariable);
  if (text == nullptr || *text == '\0') return;
  std::string number = text;
  for (size_t at = 1; at + 1 < number.size(); ++at) {
    if (number[at] == '_' && absl::ascii_isdigit(static_cast<unsigned char>(number[at - 1])) &&
        absl::ascii_isdigit(static_cast<unsigned char>(number[at + 1])))
      number.erase(at, 1);
  }
  double ratio = 0;
  if (absl::SimpleAtod(number, &ratio) && ratio > 0 && ratio <= 1) {
    options.settings.benchmark_memory_ratio = ratio;
  } else {
    options.warnings.push_back(fmt::format("{}: '{}' is not a number in (0, 1], so {} is used, as torch_npu does",
                                           kRatioVariable, excerpt(text), options.settings.benchmark_memory_ratio));
  }
}

// The defaults that follow from other options.
void fill_in_defaults(const GivenOptions& given, Options& options) {
  Settings& settings = options.settings;
  settings.backend_is_given = given.contains("backend");
  if (!settings.backend_is_given && settings.device) settings.backend = settings.device->backend;
  if (!given.contains("allocator") && is_accelerator(settings.backend)) settings.allocator = Allocator::kCaching;
  if (!given.contains("runtime-memory")) settings.runtime_bytes = default_runtime_bytes(settings.backend);
  settings.attention_is_given = given.contains("attention");
  settings.timeline = settings.timeline || !options.html.empty();
  options.keeps = {.targets_per_subgraph = given.contains("targets-per-subgraph"),
                   .offloading = given.contains("offload-hessians"),
                   .reserve = given.contains("reserve"),
                   .allocator = given.contains("allocator"),
                   .weights = given.contains("weights"),
                   .ranks = given.contains("ranks")};
  if (options.command == Command::kPlan && settings.device && !options.keeps.reserve) {
    settings.reserve_bytes = default_plan_reserve(settings.device->memory_bytes);
  }
  const bool analyses = options.command != Command::kDiff && options.command != Command::kDevices;
  if (analyses && !given.contains("benchmark-memory-ratio")) read_ratio_variable(options);
}

// Nobody means so few bytes.
void warn_of_missing_unit(const OptionSpec& spec, const GivenOption& option, Options& options) {
  constexpr size_t kMostDigits = 3;
  if (spec.placeholder.find("SIZE") == std::string_view::npos) return;
  const std::string& text = option.values.back();
  if (text.size() > kMostDigits || text == "0" || text.find_first_not_of("0123456789") != std::string::npos) return;
  options.warnings.push_back(
      fmt::format("{0}: {1} is a number of bytes; write {1}GiB if that was meant", option.place, text));
}

std::shared_ptr<const Recipe> load_recipe(const std::string& path) {
  Recipe recipe;
  with_file_named(path, [&] { recipe = read_recipe(InputBytes(path)); });
  recipe.path = path;
  return std::make_shared<const Recipe>(std::move(recipe));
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
  if (std::count(options.paths.begin(), options.paths.end(), "-") + (options.baseline == "-" ? 1 : 0) +
          (options.recipe == "-" ? 1 : 0) >
      1) {
    fail("standard input can be read only once");
  }
  for (const std::string& path : {options.junit, options.markdown, options.html}) {
    if (options.json && is_standard_output(path))
      fail("--json takes standard output; write the other output to a file");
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
    warn_of_missing_unit(spec, option->second, options);
  }
  for (const auto& [name, option] : from_command_line) {
    if (option.values.back() != "false") options.typed.push_back(name);
  }
  fill_in_defaults(given, options);
  check_combinations(options);
  if (!options.recipe.empty()) options.settings.recipe = load_recipe(options.recipe);
  if (options.settings.calibration == Calibration::kAwq && std::exchange(options.settings.offload_hessians, false)) {
    options.keeps.offloading = false;
  }
  return options;
}

}  // namespace fxfit
