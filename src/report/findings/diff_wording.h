#pragma once

#include <string>
#include <string_view>

#include "fxfit/analysis/diff.h"

namespace fxfit {

// "layers.3 and 1 more", or empty for what has no name.
std::string subject_name(const Subject& subject);
// "whole model", "subgraph layers.3", "kernel triton_poi_fused_0".
std::string subject_text(const Subject& subject);
// "device need".
std::string_view figure_phrase(Figure figure);
// "+1.50 GiB (+12.0%)", or "now unknown".
std::string growth_text(const MemoryChange& change);

}  // namespace fxfit
