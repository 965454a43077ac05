#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/analysis/diff.h"
#include "fxfit/analysis/plan.h"
#include "fxfit/analysis/settings.h"

namespace fxfit {

enum class Command : uint8_t { kCheck, kPartition, kSchemas, kKernels, kPlan, kDiff, kDevices };

struct Options {
  Command command = Command::kCheck;
  std::vector<std::string> paths;
  Settings settings;
  KeptChoices keeps;
  std::optional<Quantity> maximize;

  bool json = false;
  std::string junit;
  std::string markdown;
  std::string html;
  std::string baseline;
  std::optional<GrowthLimit> max_growth;
  size_t jobs = 1;
  bool quiet = false;
  bool verbose = false;

  std::string config;
  std::string recipe;
  std::vector<std::string> export_words;  // Options that fxfit and fxfit-export spell alike.

  std::vector<std::string> typed;     // The options that the command line sets.
  std::vector<std::string> warnings;  // Of values that may not be what was meant.
};

// Options as text, by name without the dashes. A flag is "true" or "false".
struct GivenOption {
  std::vector<std::string> values;
  std::string place;  // For messages: "--samples", or "fxfit.toml: line 3: samples".
};
using GivenOptions = std::map<std::string, GivenOption, std::less<>>;

// One table serves the command line, the config file and --help.
struct OptionSpec {
  enum class Arity : uint8_t { kFlag, kOne, kMany };

  std::string_view name;
  Arity arity;
  std::string_view placeholder;
  std::string_view group;
  unsigned commands;  // A bit for each Command that takes it.
  std::string_view help;
  void (*apply)(std::string_view value, Options& options);

  [[nodiscard]] bool belongs_to(Command command) const {
    return (commands >> static_cast<unsigned>(command) & 1U) != 0;
  }
};

std::span<const OptionSpec> option_specs();

// The command line wins over the config file, and that over the environment. Throws Error for a bad value.
Options resolve_options(Command command, std::vector<std::string> paths, const GivenOptions& from_command_line,
                        GivenOptions from_config);

}  // namespace fxfit
