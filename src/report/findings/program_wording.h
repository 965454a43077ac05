#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fxfit/analysis/program_result.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/report/statement.h"

// The words for compiled programs.
namespace fxfit {

// "output_code.py", or "train.log:812" for one that starts further down.
std::string program_place(const ProgramResult& program);
// "inference program", or "training step" for a forward program with its backward.
std::string program_subject(const ProgramResult& program);

// Why its figures are unknown, and what they leave out.
std::vector<Statement> statements(const ProgramResult& program, const Settings& settings);
// A graph break makes several steps of one.
std::optional<Statement> state_several_steps(const std::vector<ProgramResult>& programs);

}  // namespace fxfit
