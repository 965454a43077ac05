#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/analysis/plan.h"

// A plan as commands to paste and as sentences, for both of its renderings.
namespace fxfit {

// What follows `fxfit` to confirm the plan.
std::vector<std::string> check_arguments(const Plan& plan, const std::vector<std::string>& input);
// The same, quoted for a POSIX shell.
std::string check_command(const Plan& plan, const std::vector<std::string>& input);

// Lines of Python, with llm-compressor's own names.
std::vector<std::string> llm_compressor_lines(const Plan& plan);

// "finer targets; 4 targets per subgraph", or "none".
std::string describe_changes(const PlanResult& result);
std::string describe_sacrifice(const Sacrifice& sacrifice);

std::optional<int64_t> maximized_value(const PlanResult& result);

// Why nothing fits, and what would do.
std::string why_nothing_fits(const PlanResult& result);

}  // namespace fxfit
