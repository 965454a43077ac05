#include "report/findings/wording.h"

#include <fmt/format.h>

#include <algorithm>

#include "fxfit/core/text.h"
#include "fxfit/core/units.h"
#include "report/findings/subjects/subjects.h"

namespace fxfit {
namespace {

bool continues_a_character(char byte) { return (byte & 0xC0) == 0x80; }

}  // namespace

std::string shorten(std::string_view text, size_t width) {
  constexpr std::string_view kEllipsis = "...";
  std::string shown = printable(text);
  if (shown.size() <= width) return shown;
  size_t head = (width - kEllipsis.size()) / 2;
  size_t tail = shown.size() - (width - kEllipsis.size() - head);
  while (head > 0 && continues_a_character(shown[head])) --head;
  while (continues_a_character(shown[tail])) ++tail;
  return shown.replace(head, tail - head, kEllipsis);
}

std::string list_shortened(std::span<const std::string> items, size_t most, size_t item_width) {
  std::string list;
  for (size_t index = 0; index < std::min(items.size(), most); ++index) {
    list += (index == 0 ? "" : ", ") + shorten(items[index], item_width);
  }
  if (items.size() > most) list += fmt::format(" and {} more", format_count(std::ssize(items.subspan(most))));
  return list;
}

std::string_view verdict_word(Verdict verdict) {
  constexpr std::array<std::string_view, 3> kWords = {"PASS", "FAIL", "UNJUDGED"};
  return kWords[static_cast<size_t>(verdict)];
}

std::vector<std::string> all_warnings(const Report& report) {
  std::vector<std::string> warnings = report.warnings;
  for (const GraphResult& graph : report.graphs) {
    for (const std::string& warning : sentences(graph, Severity::kWarning))
      warnings.push_back(graph_title(graph) + ": " + warning);
  }
  return warnings;
}

std::vector<Statement> statements(const GraphResult& graph) {
  std::vector<Statement> said;
  said.reserve(graph.findings.size());
  for (const Finding& finding : graph.findings) said.push_back(word(finding));
  if (!graph.unmodelled_ops.empty()) said.push_back(state_unmodelled(graph.unmodelled_ops));
  if (!graph.cpu_fallbacks.empty()) {
    std::vector<std::string> operators;
    operators.reserve(graph.cpu_fallbacks.size());
    for (const OperatorCalls& calls : graph.cpu_fallbacks) operators.push_back(calls.op);
    said.push_back(say(Severity::kWarning, "torch_npu has no kernel for {}, and copies the tensors to the CPU and back",
                       list_names(operators)));
  }
  return said;
}

std::vector<std::string> sentences(const GraphResult& graph, Severity severity) {
  return sentences(statements(graph), severity);
}

std::vector<std::string> sentences(std::vector<Statement> statements, Severity severity) {
  std::vector<std::string> texts;
  for (Statement& statement : statements) {
    if (statement.severity == severity) texts.push_back(std::move(statement.text));
  }
  return texts;
}

std::string graph_title(const GraphResult& graph) {
  return graph.program.empty() ? graph.path : fmt::format("{} ({})", graph.path, graph.program);
}

std::string describe_dim(std::string_view symbol, std::optional<int64_t> size) {
  return fmt::format("{}={}", symbol, size ? std::to_string(*size) : "?");
}

std::string_view statistics_noun(Calibration calibration) {
  if (calibration == Calibration::kNone) return "statistics";
  return calibration == Calibration::kAwq ? "caches" : "Hessians";
}

}  // namespace fxfit
