#include "report/findings/plan_wording.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "fxfit/core/text.h"
#include "fxfit/core/units.h"
#include "report/findings/shortfall.h"
#include "report/findings/wording.h"

namespace fxfit {
namespace {

// Exact, and in the largest unit that allows that.
std::string size_argument(int64_t bytes) {
  int64_t count = bytes;
  std::string_view unit;
  for (std::string_view larger_unit : {"KiB", "MiB", "GiB", "TiB"}) {
    if (count == 0 || count % 1024 != 0) break;
    count /= 1024;
    unit = larger_unit;
  }
  return fmt::format("{}{}", count, unit);
}

std::string shell_word(const std::string& word) {
  const auto is_safe = [](char character) {
    return std::isalnum(static_cast<unsigned char>(character)) != 0 ||
           std::string_view("_-./=:,+").find(character) != std::string_view::npos;
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), is_safe)) return word;
  if (printable(word) != word) {  // What a terminal must not be shown, printf gives back.
    std::string format;
    for (char character : word) {
      const bool is_literal = is_safe(character) && character != '-';
      format += is_literal ? std::string(1, character) : fmt::format("\\{:03o}", static_cast<unsigned char>(character));
    }
    return fmt::format("\"$(printf '{}')\"", format);
  }
  std::string quoted = "'";
  for (char character : word) quoted += character == '\'' ? std::string("'\\''") : std::string(1, character);
  return quoted + "'";
}

// Python reads the escapes that printable() writes.
std::string python_list(const std::vector<std::string>& texts) {
  const auto quote = [](std::string* list, const std::string& text) {
    *list += fmt::format("\"{}\"", printable(absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}})));
  };
  return fmt::format("[{}]", absl::StrJoin(texts, ", ", quote));
}

size_t worst_subgraph(const GraphResult& graph, Bytes (*figure)(const SubgraphResult&)) {
  const auto worst =
      std::max_element(graph.subgraphs.begin(), graph.subgraphs.end(),
                       [&](const auto& a, const auto& b) { return figure(a).at_least() < figure(b).at_least(); });
  return static_cast<size_t>(worst - graph.subgraphs.begin());
}

std::string what_would_do(const PlanResult& result) {
  if (!result.least_device_memory) return "";
  constexpr int64_t kMebibyte = int64_t{1} << 20;
  const int64_t least = *result.least_device_memory;
  const std::string typed = size_argument(least < kMebibyte ? least : ceil_div(least, kMebibyte) * kMebibyte);
  return fmt::format(". With its reserve the device needs {} (--device-memory {}); {}", format_size(least), typed,
                     result.least_preset ? "the smallest preset that would do is " + result.least_preset->name
                                         : "no preset has that much");
}

}  // namespace

std::vector<std::string> check_arguments(const Plan& plan, const std::string& path) {
  const Settings& settings = plan.settings;
  const Settings defaults;
  std::vector<std::string> words{"check", path.starts_with('-') && path != "-" ? "./" + path : path};
  const auto add = [&](std::string_view option, const auto& value) {
    words.insert(words.end(), {fmt::format("--{}", option), fmt::format("{}", value)});
  };
  if (settings.device && !settings.device->name.empty()) add("device", settings.device->name);
  if (settings.device && settings.device->name.empty())
    add("device-memory", size_argument(settings.device->memory_bytes));
  if (settings.reserve_bytes > 0) add("reserve", size_argument(settings.reserve_bytes));
  if (settings.host_memory_bytes) add("host-memory", size_argument(*settings.host_memory_bytes));
  if (settings.residency != defaults.residency) add("residency", spelling(settings.residency));
  if (settings.attention != defaults.attention) add("attention", spelling(settings.attention));
  for (const ShapeBinding& shape : settings.shapes) add("shape", shape.input + "=" + format_shape(shape.sizes));
  for (const DimBinding& dim : settings.dims) add("dim", fmt::format("{}={}", dim.symbol, dim.size));
  for (const std::string& pattern : settings.targets) add("targets", pattern);
  add("targets-per-subgraph", settings.targets_per_subgraph);
  if (settings.calibration == Calibration::kNone) return words;
  add("calibration", spelling(settings.calibration));
  add("samples", settings.samples);
  if (settings.ignore != defaults.ignore) {
    for (const std::string& pattern : settings.ignore) add("ignore", pattern);
    if (settings.ignore.empty()) add("ignore", "");
  }
  if (settings.offload_hessians) words.emplace_back("--offload-hessians");
  return words;
}

std::string check_command(const Plan& plan, const std::string& path) {
  std::string command = "fxfit";
  for (const std::string& word : check_arguments(plan, path)) command.append(" ").append(shell_word(word));
  return command;
}

std::vector<std::string> llm_compressor_lines(const Plan& plan) {
  const Settings& settings = plan.settings;
  std::vector<std::string> lines;
  if (settings.calibration == Calibration::kGptq || settings.calibration == Calibration::kSparseGpt) {
    lines.push_back(fmt::format("{}(..., ignore={}, offload_hessians={})",
                                settings.calibration == Calibration::kGptq ? "GPTQModifier" : "SparseGPTModifier",
                                python_list(settings.ignore), settings.offload_hessians ? "True" : "False"));
  }
  lines.insert(lines.end(), {"oneshot(", "    ...,"});
  const auto add = [&](std::string_view name, const auto& value) {
    lines.push_back(fmt::format("    {}={},", name, value));
  };
  if (settings.targets.empty() || settings.residency == Residency::kWhole) {
    add("pipeline", "\"basic\"");
  } else {
    add("sequential_targets", python_list(settings.targets));
    add("sequential_targets_per_subgraph", settings.targets_per_subgraph);
  }
  if (plan.batch) add("batch_size", *plan.batch);
  if (plan.sequence) add("max_seq_length", *plan.sequence);
  if (settings.calibration != Calibration::kNone) add("num_calibration_samples", settings.samples);
  lines.emplace_back(")");
  return lines;
}

std::optional<int64_t> maximized_value(const PlanResult& result) {
  if (!result.fits || !result.maximized) return std::nullopt;
  if (result.maximized == Quantity::kSamples) return result.plan.settings.samples;
  return result.maximized == Quantity::kBatch ? result.plan.batch : result.plan.sequence;
}

std::string why_nothing_fits(const PlanResult& result) {
  const GraphResult& graph = result.checked;
  const Settings& settings = result.plan.settings;
  if (settings.device && result.plan.device_bytes.fits(*settings.device_budget()) == false) {
    if (settings.residency == Residency::kWhole)
      return "the whole model " + whole_model_shortfall(graph, settings) + what_would_do(result);
    const size_t index = worst_subgraph(graph, [](const SubgraphResult& subgraph) { return subgraph.device.total(); });
    return fmt::format("the smallest piece that is still too large is {}. It {}{}", subgraph_subject(graph, index),
                       subgraph_shortfall(graph, graph.subgraphs[index], settings), what_would_do(result));
  }
  if (settings.host_memory_bytes && result.plan.host_bytes.fits(*settings.host_memory_bytes) == false) {
    const size_t index = worst_subgraph(graph, [](const SubgraphResult& subgraph) { return subgraph.host_bytes; });
    return "at the least, the host " + host_shortfall(graph, index, settings);
  }
  return fmt::format("memory is unknown: {}", fmt::join(sentences(graph, Severity::kUnknown), "; and "));
}

}  // namespace fxfit
