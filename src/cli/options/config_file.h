#pragma once

#include <string>

#include "cli/options/options.h"

namespace fxfit {

// The options in a TOML file, whose keys are their names. Throws Error for any other key.
GivenOptions read_config_file(const std::string& path);

}  // namespace fxfit
