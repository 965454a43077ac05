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
// What was judged and against what, or how to get a verdict.
std::string verdict_sentence(const Report& report);

// What the graph's findings of this severity say.
std::vector<std::string> sentences(const GraphResult& graph, Severity severity);
std::vector<std::string> sentences(std::vector<Statement> statements, Severity severity);
// "export", "fx" or "onnx".
std::string_view format_name(GraphFormat format);
// The path, with the program's name where an archive has several.
std::string graph_title(const GraphResult& graph);
// "input_ids 1x2048".
std::string describe_shape(const InputShape& shape);
// "bfloat16[1, 2048, 4096]".
std::string describe_tensor_type(const LiveTensor& tensor);
// "Hessians" or "caches".
std::string_view statistics_noun(Calibration calibration);
// "kernels.py:12".
std::string kernel_place(const KernelResult& kernel);
// "grouped", or "fallback: over budget".
std::string describe_decision(const KernelResult& kernel);
std::string_view describe_reason(FallbackReason reason);

}  // namespace fxfit
