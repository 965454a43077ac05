#include "report/findings/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "fxfit/core/text.h"
#include "fxfit/core/units.h"
#include "fxfit/model/graph.h"

namespace fxfit {
namespace {

struct Tally {
  int64_t all = 0;
  int64_t too_large = 0;
  int64_t unknown = 0;

  void add(std::optional<bool> fits) {
    ++all;
    too_large += fits == false ? 1 : 0;
    unknown += fits ? 0 : 1;
  }
  [[nodiscard]] int64_t missing() const { return too_large + unknown; }
};

// "does not fit", for `count` things of which the tally tells.
std::string_view fit_verb(const Tally& tally, int64_t count) {
  if (tally.missing() == 0) return count == 1 ? "fits" : "fit";
  if (tally.unknown > 0) return "cannot be shown to fit";
  return count == 1 ? "does not fit" : "do not fit";
}

std::string tally_clause(const Tally& tally, std::string_view noun) {
  if (tally.all == 1) return fmt::format("the {} {}", noun, fit_verb(tally, 1));
  if (tally.missing() == 0) return fmt::format("all {} fit", format_count(tally.all, noun));
  return fmt::format("{} of {} {}", format_count(tally.missing()), format_count(tally.all, noun),
                     fit_verb(tally, tally.missing()));
}

Tally tally_subgraphs(const Report& report, std::optional<bool> SubgraphResult::*outcome) {
  Tally tally;
  for (const GraphResult& graph : report.graphs) {
    for (const SubgraphResult& subgraph : graph.subgraphs) tally.add(subgraph.*outcome);
  }
  return tally;
}

std::string describe_device(const Device& device, std::string_view aside) {
  if (device.name.empty() && aside.empty()) return format_size(device.memory_bytes);
  if (device.name.empty()) return fmt::format("{} ({})", format_size(device.memory_bytes), aside);
  return fmt::format("{} ({}{}{})", device.name, format_size(device.memory_bytes), aside.empty() ? "" : ", ", aside);
}

std::string device_clause(const Report& report, const Device& device) {
  const int64_t reserve = report.settings.reserve_bytes;
  const std::string place = describe_device(device, reserve == 0 ? "no reserve" : format_size(reserve) + " reserved");
  if (report.settings.residency == Residency::kSequential) {
    const Tally tally = tally_subgraphs(report, &SubgraphResult::fits);
    return fmt::format("{} {}, one subgraph at a time", tally_clause(tally, "subgraph"), place);
  }
  Tally tally;
  for (const GraphResult& graph : report.graphs) tally.add(graph.whole_model.fits);
  return fmt::format("{} {}", tally_clause(tally, "whole model"), place);
}

std::string host_clause(const Report& report, int64_t host_bytes) {
  const Tally tally = tally_subgraphs(report, &SubgraphResult::host_fits);
  const std::string_view verb = tally.too_large > 0 ? "is not" : tally.unknown > 0 ? "cannot be shown to be" : "is";
  return fmt::format("the host's {} {} enough", format_size(host_bytes), verb);
}

std::string kernel_clause(const Report& report, const Device& device) {
  const int64_t fallbacks = std::ranges::count(report.kernels, KernelDecision::kFallback, &KernelResult::decision);
  const std::string place = report.graphs.empty() ? " on " + describe_device(device, "") : "";
  if (fallbacks == 0) return "no kernel falls back" + place;
  return fmt::format("{} of {} {} back{}{}", format_count(fallbacks),
                     format_count(std::ssize(report.kernels), "kernel"), fallbacks == 1 ? "falls" : "fall", place,
                     report.settings.fail_on_fallback ? "" : " (allowed without --fail-on-fallback)");
}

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

std::string verdict_sentence(const Report& report) {
  const Settings& settings = report.settings;
  const bool has_graphs = !report.graphs.empty();
  std::vector<std::string> clauses;
  if (has_graphs && settings.device) clauses.push_back(device_clause(report, *settings.device));
  if (has_graphs && settings.host_memory_bytes) clauses.push_back(host_clause(report, *settings.host_memory_bytes));
  if (!report.kernels.empty() && settings.device) clauses.push_back(kernel_clause(report, *settings.device));
  if (report.baseline && report.baseline->limit) clauses.push_back(growth_clause(*report.baseline));
  if (!settings.device) {
    clauses.push_back(fmt::format("give --device NAME or --device-memory SIZE for a verdict{}",
                                  clauses.empty() ? "" : " on the device"));
  }
  return clauses.empty() ? "there was nothing to judge" : fmt::format("{}", fmt::join(clauses, "; "));
}

std::vector<std::string> all_warnings(const Report& report) {
  std::vector<std::string> warnings = report.warnings;
  for (const GraphResult& graph : report.graphs) {
    for (const std::string& warning : sentences(graph, Severity::kWarning))
      warnings.push_back(graph_title(graph) + ": " + warning);
  }
  return warnings;
}

std::vector<std::string> sentences(const GraphResult& graph, Severity severity) {
  std::vector<std::string> texts;
  if (severity == Severity::kNote) texts = graph.notes;
  if (severity == Severity::kWarning) texts = graph.warnings;
  if (severity == Severity::kUnknown) texts = graph.unknowns;
  for (std::string& text : sentences(graph.findings, severity)) texts.push_back(std::move(text));
  return texts;
}

std::vector<std::string> sentences(std::vector<Statement> statements, Severity severity) {
  std::vector<std::string> texts;
  for (Statement& statement : statements) {
    if (statement.severity == severity) texts.push_back(std::move(statement.text));
  }
  return texts;
}

std::string_view format_name(GraphFormat format) {
  return format == GraphFormat::kExport ? "export" : format == GraphFormat::kOnnx ? "onnx" : "fx";
}

std::string graph_title(const GraphResult& graph) {
  return graph.program.empty() ? graph.path : fmt::format("{} ({})", graph.path, graph.program);
}

std::string describe_shape(const InputShape& shape) {
  std::vector<std::string> sizes;
  sizes.reserve(shape.sizes.size());
  for (const std::optional<int64_t>& size : shape.sizes) sizes.push_back(size ? std::to_string(*size) : "?");
  return fmt::format("{} {}{}", shape.name, sizes.empty() ? "scalar" : "", fmt::join(sizes, "x"));
}

std::string describe_tensor_type(const LiveTensor& tensor) {
  const std::string_view dtype = tensor.dtype.known() ? tensor.dtype.name() : "?";
  return tensor.shape ? fmt::format("{}[{}]", dtype, fmt::join(*tensor.shape, ", ")) : fmt::format("{}[?]", dtype);
}

std::string_view statistics_noun(Calibration calibration) {
  return calibration == Calibration::kAwq ? "caches" : "Hessians";
}

std::string kernel_place(const KernelResult& kernel) {
  return kernel.line ? fmt::format("{}:{}", kernel.path, *kernel.line) : kernel.path;
}

std::string describe_decision(const KernelResult& kernel) {
  if (kernel.reason) return fmt::format("fallback: {}", describe_reason(*kernel.reason));
  return kernel.decision == KernelDecision::kNotGrouped ? "not grouped" : std::string(spelling(kernel.decision));
}

std::string_view describe_reason(FallbackReason reason) {
  constexpr std::array<std::string_view, 4> kPhrases = {"over budget", "unbounded", "unsupported plan",
                                                        "at compile time"};
  return kPhrases[static_cast<size_t>(reason)];
}

}  // namespace fxfit
