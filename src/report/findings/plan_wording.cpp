#include "report/findings/plan_wording.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "fxfit/core/text.h"
#include "fxfit/core/units.h"
#include "fxfit/model/recipe.h"
#include "fxfit/report/plan_report.h"
#include "report/findings/figures.h"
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
  return fmt::format("'{}'", absl::StrReplaceAll(word, {{"'", R"('\'')"}}));
}

// Python reads the escapes that printable() writes.
std::string python_list(const std::vector<std::string>& texts) {
  const auto quote = [](std::string* list, const std::string& text) {
    *list += fmt::format("\"{}\"", printable(absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}})));
  };
  return fmt::format("[{}]", absl::StrJoin(texts, ", ", quote));
}

// SparseGPT matches `ignore` against a name with a trailing dot.
std::vector<std::string> with_trailing_dots(std::vector<std::string> patterns) {
  for (std::string& pattern : patterns) {
    if (!pattern.starts_with("re:")) {
      pattern = "re:" + absl::StrReplaceAll(pattern, {{".", "\\."}}) + "\\.?$";
    } else if (pattern.ends_with('$')) {
      pattern.insert(pattern.size() - 1, "\\.?");
    }
  }
  return patterns;
}

// The short form's modifiers, or those fields of a recipe's that the plan sets.
void add_modifiers(const Settings& settings, std::vector<std::string>& lines) {
  const std::string ignore = ", ignore=" + python_list(settings.ignore);
  const bool has_own_recipe = settings.recipe != nullptr;
  if (settings.calibration == Calibration::kAwq || (has_own_recipe && settings.offload_awq_cache)) {
    lines.push_back(
        fmt::format("AWQModifier(...{})", settings.offload_awq_cache ? R"(, offload_device=torch.device("cpu"))" : ""));
    if (!has_own_recipe) lines.push_back(fmt::format("QuantizationModifier(...{})", ignore));
  }
  if (settings.calibration == Calibration::kGptq || (has_own_recipe && settings.offload_hessians)) {
    lines.push_back(fmt::format(
        "GPTQModifier(...{}{}", has_own_recipe ? "" : ignore,
        settings.offload_hessians ? ", offload_hessians=True)  # Needs llm-compressor 0.13 or earlier" : ")"));
  }
  if (settings.calibration == Calibration::kSparseGpt) {
    lines.push_back(fmt::format("SparseGPTModifier(..., ignore={})", python_list(with_trailing_dots(settings.ignore))));
  }
}

size_t largest_subgraph(const GraphResult& graph) {
  const auto need = [](const SubgraphResult& subgraph) { return subgraph.device.total().at_least(); };
  return static_cast<size_t>(std::ranges::max_element(graph.subgraphs, {}, need) - graph.subgraphs.begin());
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

std::vector<std::string> check_arguments(const Plan& plan, const std::vector<std::string>& input) {
  const Settings& settings = plan.settings;
  const Settings defaults;
  std::vector<std::string> words{"check"};
  words.insert(words.end(), input.begin(), input.end());
  const auto add = [&](std::string_view option, const auto& value) {
    words.insert(words.end(), {fmt::format("--{}", option), fmt::format("{}", value)});
  };
  if (settings.device && !settings.device->name.empty()) add("device", settings.device->name);
  if (settings.device && settings.device->name.empty())
    add("device-memory", size_argument(settings.device->memory_bytes));
  if (settings.reserve_bytes > 0) add("reserve", size_argument(settings.reserve_bytes));
  if (settings.host_memory_bytes) add("host-memory", size_argument(*settings.host_memory_bytes));
  if (settings.residency != defaults.residency) add("residency", spelling(settings.residency));
  const Backend preset = settings.device ? settings.device->backend : defaults.backend;
  if (settings.backend_is_given || settings.backend != preset) add("backend", spelling(settings.backend));
  if (settings.allocator != (is_accelerator(settings.backend) ? Allocator::kCaching : Allocator::kNone))
    add("allocator", spelling(settings.allocator));
  if (settings.runtime_bytes != default_runtime_bytes(settings.backend))
    add("runtime-memory", size_argument(settings.runtime_bytes));
  if (settings.attention_is_given) add("attention", spelling(settings.attention));
  if (settings.mask != defaults.mask) add("mask", spelling(settings.mask));
  if (settings.weights != defaults.weights) add("weights", spelling(settings.weights));
  for (const ShapeBinding& shape : settings.shapes) add("shape", shape.input + "=" + format_shape(shape.sizes));
  for (const DimBinding& dim : settings.dims) add("dim", fmt::format("{}={}", dim.symbol, dim.size));
  for (const std::string& pattern : settings.targets) add("targets", pattern);
  add("targets-per-subgraph", settings.targets_per_subgraph);
  if (!settings.calibrates()) return words;
  settings.recipe ? add("recipe", settings.recipe->path) : add("calibration", spelling(settings.calibration));
  add("samples", settings.samples);
  if (settings.pipeline != defaults.pipeline) add("pipeline", spelling(settings.pipeline));
  if (settings.ranks != defaults.ranks) add("ranks", settings.ranks);
  if (settings.offload_awq_cache) words.emplace_back("--offload-awq-cache");
  if (!settings.recipe && settings.ignore != defaults.ignore) {
    for (const std::string& pattern : settings.ignore) add("ignore", pattern);
    if (settings.ignore.empty()) add("ignore", "");
  }
  if (settings.offload_hessians) words.emplace_back("--offload-hessians");
  return words;
}

std::string check_command(const Plan& plan, const std::vector<std::string>& input) {
  std::string command = "fxfit";
  for (const std::string& word : check_arguments(plan, input)) command.append(" ").append(shell_word(word));
  return command;
}

std::vector<std::string> llm_compressor_lines(const Plan& plan) {
  const Settings& settings = plan.settings;
  std::vector<std::string> lines;
  if (settings.allocator == Allocator::kExpandable) {
    lines.push_back(
        fmt::format(R"(os.environ["{}"] = "expandable_segments:True"  # Before importing torch)",
                    settings.backend == Backend::kNpu ? "PYTORCH_NPU_ALLOC_CONF" : "PYTORCH_CUDA_ALLOC_CONF"));
  }
  if (settings.ranks > 1) {
    lines.push_back(fmt::format("init_dist()  # Under torchrun --nproc_per_node={}", settings.ranks));
  }
  // Ranks share one copy of the weights only if it is loaded this way.
  const bool is_on_disk = settings.weights == WeightHome::kDisk;
  if (is_on_disk || (settings.ranks > 1 && settings.weights == WeightHome::kHost)) {
    lines.emplace_back("with load_context():");
    lines.push_back(fmt::format(R"(    model = AutoModelForCausalLM.from_pretrained(..., device_map="auto_offload"{}))",
                                is_on_disk ? R"(, max_memory={"cpu": 0}, offload_folder="offload")" : ""));
  }
  add_modifiers(settings, lines);
  lines.insert(lines.end(), {"oneshot(", "    ...,"});
  const auto add = [&](std::string_view name, const auto& value) {
    lines.push_back(fmt::format("    {}={},", name, value));
  };
  const bool is_whole = settings.targets.empty() || settings.residency == Residency::kWhole;
  if (is_whole || settings.pipeline != PipelineKind::kIndependent) {
    add("pipeline", fmt::format("\"{}\"", spelling(is_whole ? PipelineKind::kBasic : settings.pipeline)));
  }
  if (!is_whole) {
    add("sequential_targets", python_list(settings.targets));
    add("sequential_targets_per_subgraph", settings.targets_per_subgraph);
  }
  if (plan.batch) add("batch_size", *plan.batch);
  if (plan.sequence) add("max_seq_length", *plan.sequence);
  if (settings.calibrates()) add("num_calibration_samples", settings.samples);
  lines.emplace_back(")");
  return lines;
}

std::string describe_changes(const PlanResult& result) {
  const Settings& settings = result.plan.settings;
  const auto describe = [&](std::string* text, Change change) {
    switch (change) {
      case Change::kExpandableSegments: *text += "expandable segments"; break;
      case Change::kBatch: *text += fmt::format("a batch of {}", result.plan.batch.value_or(1)); break;
      case Change::kTargets: *text += "finer targets"; break;
      case Change::kTargetsPerSubgraph:
        *text += fmt::format("{} targets per subgraph", settings.targets_per_subgraph);
        break;
      case Change::kDisk: *text += fmt::format("the weights on disk ({})", format_size(result.plan.disk_bytes)); break;
      case Change::kAwqOffload: *text += "AWQ's cache on the host"; break;
      case Change::kHessianOffload: *text += "Hessians on the host, which is slower"; break;
      case Change::kRanks: *text += fmt::format("{} devices", settings.ranks); break;
    }
  };
  return result.changes.empty() ? "none" : absl::StrJoin(result.changes, "; ", describe);
}

std::string describe_sacrifice(const Sacrifice& sacrifice) {
  return fmt::format("{} would fit, at a cost in accuracy", sacrifice.quantity == Quantity::kSamples
                                                                ? format_count(sacrifice.value, "sample")
                                                                : fmt::format("a sequence of {}", sacrifice.value));
}

std::vector<std::string> plan_warnings(const PlanResult& result) {
  return sentences(result.checked, Severity::kWarning);
}

std::optional<int64_t> maximized_value(const PlanResult& result) {
  if (!result.fits || !result.maximized) return std::nullopt;
  if (result.maximized == Quantity::kSamples) return result.plan.settings.samples;
  return result.maximized == Quantity::kBatch ? result.plan.batch : result.plan.sequence;
}

std::string why_nothing_fits(const PlanResult& result) {
  const GraphResult& graph = result.checked;
  const Settings& settings = result.plan.settings;
  if (graph.run.device.fits == false) {
    if (!judges_subgraphs(graph, settings))
      return (settings.residency == Residency::kWhole ? "the whole model " : "the run ") +
             device_shortfall(graph.run.device, describe_moment(graph.run.worst, settings), settings) +
             what_would_do(result);
    const size_t index = largest_subgraph(graph);
    return fmt::format("the smallest piece that is still too large is {}. It {}{}", subgraph_subject(graph, index),
                       subgraph_shortfall(graph, graph.subgraphs[index], settings), what_would_do(result));
  }
  if (graph.run.host.fits == false) {
    return "at the least, the host " + host_shortfall(graph, settings);
  }
  return fmt::format("memory is unknown: {}", fmt::join(sentences(graph, Severity::kUnknown), "; and "));
}

}  // namespace fxfit
