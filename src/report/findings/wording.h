#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "fxfit/report/diff_report.h"
#include "fxfit/report/report.h"
#include "fxfit/report/statement.h"
#include "fxfit/report/verdict.h"

// Phrases that several renderings share.
namespace fxfit {

// Printable, with the middle left out if it is wider.
std::string shorten(std::string_view text, size_t width);
// "a, b, c and 4 more".
std::string list_shortened(std::span<const std::string> items, size_t most, size_t item_width);

// "PASS".
std::string_view verdict_word(Verdict verdict);

// The graph's findings, its unmodelled operators and those that fall back to the CPU.
std::vector<Statement> statements(const GraphResult& graph);
// The texts of those that have this severity.
std::vector<std::string> sentences(const GraphResult& graph, Severity severity);
std::vector<std::string> sentences(std::vector<Statement> statements, Severity severity);
// The path, with the program's name where an archive has several.
std::string graph_title(const GraphResult& graph);
// "s27=2048".
std::string describe_dim(std::string_view symbol, std::optional<int64_t> size);
// "Hessians" or "caches"; "statistics" for a recipe, which may keep several kinds.
std::string_view statistics_noun(Calibration calibration);

}  // namespace fxfit
