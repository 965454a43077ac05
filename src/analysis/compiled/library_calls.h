#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fxfit/model/program.h"

// What is known of the operators that a wrapper calls uncompiled.
namespace fxfit {

// Whether the result always shares the storage of the first operand.
bool returns_its_operand(std::string_view op);

// Those that may allocate more than the results which the wrapper shows.
std::vector<std::string> unmodelled_calls(const Program& program);

}  // namespace fxfit
