#pragma once

#include <span>

#include "fxfit/analysis/settings.h"
#include "fxfit/analysis/symbol_binding.h"

namespace fxfit {

// Throws Error for a --shape or --dim that none of these graphs and programs has.
void require_bindings(const Settings& settings, std::span<const BindableNames> graphs);

}  // namespace fxfit
