#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/analysis/diff.h"
#include "fxfit/analysis/settings.h"

// The values of options, in the forms in which people type them. Each parser throws Error with the cause.
namespace fxfit {

// Whatever its case, and with or without dashes: "GPTQ", "data-free".
bool is_spelled(std::string_view typed, std::string_view name);

int64_t positive(int64_t number);

// In (0, 1]: "0.25" or "25%".
double parse_ratio(std::string_view text);

// "5%", or a size.
GrowthLimit parse_growth_limit(std::string_view text);

// "A,B" as two. A regular expression may hold commas, so "re:" takes the rest.
std::vector<std::string> parse_patterns(std::string_view text);

// "1x2048", "1,2048", "[1, 2k]".
std::vector<int64_t> parse_sizes(std::string_view text);

// "ids=1x2048", "ids=[1, 2048]", "ids=1,8k,mask=1,8k".
std::vector<ShapeBinding> parse_shapes(std::string_view text);

// "s0=1,024,u0=8k".
std::vector<DimBinding> parse_dims(std::string_view text);

}  // namespace fxfit
