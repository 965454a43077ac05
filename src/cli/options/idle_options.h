#pragma once

#include <string>
#include <vector>

#include "cli/options/options.h"

namespace fxfit {

// The kinds of thing that a run turned out to have.
struct Found {
  bool graphs = false;
  bool programs = false;
  bool kernels = false;
  bool models = false;  // Exported by fxfit-export.
};

// A warning for each option that had nothing to act on. A config file serves many runs, so only its gates count.
std::vector<std::string> idle_option_warnings(const Options& options, const Found& found);

}  // namespace fxfit
