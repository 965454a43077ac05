#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "cli/options/options.h"
#include "cli/options/values.h"
#include "fxfit/core/error.h"
#include "fxfit/core/text.h"
#include "fxfit/core/units.h"

namespace fxfit {
namespace {

template <class... Commands>
constexpr unsigned any_of(Commands... commands) {
  return ((1U << static_cast<unsigned>(commands)) | ...);
}

constexpr unsigned kChecks = any_of(Command::kCheck, Command::kPartition, Command::kSchemas, Command::kKernels);
constexpr unsigned kAnalyses = kChecks | any_of(Command::kPlan);
constexpr unsigned kComparisons = kChecks | any_of(Command::kDiff);
constexpr unsigned kAll = kAnalyses | any_of(Command::kDiff, Command::kDevices);

template <class Choice>
Choice parse_choice(std::string_view text) {
  const auto names = spellings(Choice());
  const auto found = std::ranges::find_if(names, [&](std::string_view name) { return is_spelled(text, name); });
  if (found == names.end()) fail("'{}' is not one of {}", excerpt(text), fmt::join(names, ", "));
  return static_cast<Choice>(found - names.begin());
}

template <class Binding>
void add_bindings(std::vector<Binding> more, std::string Binding::*name, std::vector<Binding>& bindings) {
  for (Binding& binding : more) {
    if (std::ranges::count(bindings, binding.*name, name) > 0) fail("'{}' is given twice", excerpt(binding.*name));
    bindings.push_back(std::move(binding));
  }
}

void add_patterns(std::string_view text, std::vector<std::string>& patterns) {
  for (std::string& pattern : parse_patterns(text)) patterns.push_back(std::move(pattern));
}

void add_targets(std::string_view text, Options& options) {
  if (parse_patterns(text).empty()) fail("the pattern is empty");
  add_patterns(text, options.settings.targets);
}

// The device comes earlier in the table, so it is known by now.
void set_reserve(std::string_view text, Options& options) {
  Settings& settings = options.settings;
  const std::optional<double> percent = parse_percentage(text);
  if (percent >= 100.0) fail("{} leaves nothing of the device", excerpt(text));
  const auto device_bytes = static_cast<double>(settings.device ? settings.device->memory_bytes : 0);
  settings.reserve_bytes = percent ? static_cast<int64_t>(device_bytes * *percent / 100) : parse_size(text);
}

std::string file_name(std::string_view text) {
  if (text.empty()) fail("the file name is empty");
  return std::string(text);
}

using Text = std::string_view;
using Arity = OptionSpec::Arity;

// clang-format off
constexpr auto kSpecs = std::to_array<OptionSpec>({
    {"device", Arity::kOne, "NAME", "Budgets", kAnalyses, "A preset from `fxfit devices`",
     [](Text text, Options& o) { o.settings.device = device_preset(text); }},
    {"device-memory", Arity::kOne, "SIZE", "Budgets", kAnalyses, "Bytes, or 64GiB, 62420MiB, 80GB",
     [](Text text, Options& o) { o.settings.device = Device{positive(parse_size(text))}; }},
    {"reserve", Arity::kOne, "SIZE|10%", "Budgets", kAnalyses, "Device memory that a graph may not use [0; plan: 10%]",
     set_reserve},
    {"residency", Arity::kOne, "sequential|whole", "Budgets", kAnalyses,
     "Judge one subgraph at a time, or the whole model [sequential]",
     [](Text text, Options& o) { o.settings.residency = parse_choice<Residency>(text); }},
    {"host-memory", Arity::kOne, "SIZE", "Budgets", kAnalyses, "The host's budget",
     [](Text text, Options& o) { o.settings.host_memory_bytes = positive(parse_size(text)); }},
    {"strict", Arity::kFlag, "", "Budgets", kChecks, "Fail a pass that comes with a caveat",
     [](Text text, Options& o) { o.settings.strict = text == "true"; }},

    {"backend", Arity::kOne, "generic|cpu|cuda|npu", "Device", kAnalyses, "Whose kernels to assume [the preset's, else cpu]",
     [](Text text, Options& o) { o.settings.backend = parse_choice<Backend>(text); }},
    {"allocator", Arity::kOne, "none|caching|expandable", "Device", kAnalyses,
     "PyTorch's allocator [caching for cuda and npu, else none]",
     [](Text text, Options& o) { o.settings.allocator = parse_choice<Allocator>(text); }},
    {"runtime-memory", Arity::kOne, "SIZE", "Device", kAnalyses,
     "Device memory that the allocator never gets [the back end's]",
     [](Text text, Options& o) { o.settings.runtime_bytes = parse_size(text); }},

    {"targets", Arity::kMany, "PATTERN", "Graphs", kAnalyses,
     "Cut at this class, module name or re:EXPRESSION; repeatable [the repeated layer]",
     add_targets},
    {"targets-per-subgraph", Arity::kOne, "N", "Graphs", kAnalyses, "Targets in each subgraph [1]",
     [](Text text, Options& o) { o.settings.targets_per_subgraph = positive(parse_typed_count(text)); }},
    {"cuts", Arity::kOne, "even|optimal", "Graphs", kAnalyses, "Also find the fewest uneven cuts that fit [even]",
     [](Text text, Options& o) { o.settings.cuts = parse_choice<Cuts>(text); }},
    {"shape", Arity::kMany, "INPUT=AxB", "Graphs", kAnalyses, "An input's sizes; repeatable [as traced]",
     [](Text text, Options& o) { add_bindings(parse_shapes(text), &ShapeBinding::input, o.settings.shapes); }},
    {"dim", Arity::kMany, "SYMBOL=N", "Graphs", kAnalyses, "A symbolic size; repeatable [as traced]",
     [](Text text, Options& o) { add_bindings(parse_dims(text), &DimBinding::symbol, o.settings.dims); }},
    {"attention", Arity::kOne, "flash|math", "Graphs", kAnalyses, "The attention kernel to assume [flash]",
     [](Text text, Options& o) { o.settings.attention = parse_choice<AttentionKernel>(text); }},
    {"mask", Arity::kOne, "padded|none", "Graphs", kAnalyses, "Whether batches hold padding, and so need a mask [padded]",
     [](Text text, Options& o) { o.settings.mask = parse_choice<Mask>(text); }},
    {"schema-key", Arity::kOne, "exact|dtensor", "Graphs", kAnalyses, "What makes two calls the same [exact]",
     [](Text text, Options& o) { o.settings.schema_key = parse_choice<SchemaKeyKind>(text); }},

    {"trust-remote-code", Arity::kFlag, "", "Exporting a model", kAnalyses, "Let the model's own Python code run",
     [](Text text, Options& o) { if (text == "true") o.export_words.emplace_back("--trust-remote-code"); }},
    {"dtype", Arity::kOne, "NAME", "Exporting a model", kAnalyses, "The weights' type [the config's]",
     [](Text text, Options& o) { o.export_words.push_back(fmt::format("--dtype={}", text)); }},
    {"static", Arity::kFlag, "", "Exporting a model", kAnalyses, "Export at the sizes of --shape, for a model that allows no others",
     [](Text text, Options& o) { if (text == "true") o.export_words.emplace_back("--static"); }},
    {"images", Arity::kOne, "N", "Exporting a model", kAnalyses, "Images in each sample",
     [](Text text, Options& o) { o.export_words.push_back(fmt::format("--images={}", parse_typed_count(text))); }},
    {"image-size", Arity::kOne, "HxW", "Exporting a model", kAnalyses, "Their height and width",
     [](Text text, Options& o) { o.export_words.push_back("--image-size=" + format_shape(parse_sizes(text))); }},

    {"recipe", Arity::kOne, "FILE", "Calibration", kAnalyses, "An llm-compressor recipe, as YAML or JSON",
     [](Text text, Options& o) { o.recipe = file_name(text); }},
    {"calibration", Arity::kOne, "none|gptq|sparsegpt|awq", "Calibration", kAnalyses, "Short for a recipe of one modifier [none]",
     [](Text text, Options& o) { o.settings.calibration = parse_choice<Calibration>(text); }},
    {"pipeline", Arity::kOne, "independent|sequential|basic|datafree", "Calibration", kAnalyses,
     "The pipeline argument of oneshot [independent]",
     [](Text text, Options& o) { o.settings.pipeline = parse_choice<PipelineKind>(text); }},
    {"ranks", Arity::kOne, "N", "Calibration", kAnalyses, "Data-parallel processes, each with its own device [1]",
     [](Text text, Options& o) { o.settings.ranks = positive(parse_typed_count(text)); }},
    {"weights", Arity::kOne, "host|disk|device", "Calibration", kAnalyses, "Where the model waits between subgraphs [host]",
     [](Text text, Options& o) { o.settings.weights = parse_choice<WeightHome>(text); }},
    {"samples", Arity::kOne, "N", "Calibration", kAnalyses, "Calibration samples [512]",
     [](Text text, Options& o) { o.settings.samples = positive(parse_typed_count(text)); }},
    {"ignore", Arity::kMany, "PATTERN", "Calibration", kAnalyses, "Linears to leave out; repeatable, or '' for none [lm_head]",
     [](Text text, Options& o) { add_patterns(text, o.settings.ignore); }},
    {"offload-hessians", Arity::kFlag, "", "Calibration", kAnalyses, "Keep all Hessians but the current one on the host",
     [](Text text, Options& o) { o.settings.offload_hessians = text == "true"; }},
    {"offload-awq-cache", Arity::kFlag, "", "Calibration", kAnalyses, "Keep AWQ's cached inputs on the host",
     [](Text text, Options& o) { o.settings.offload_awq_cache = text == "true"; }},
    {"maximize", Arity::kOne, "batch|sequence|samples", "Calibration", any_of(Command::kPlan),
     "Find the largest value that fits, in place of a plan",
     [](Text text, Options& o) { o.maximize = parse_choice<Quantity>(text); }},

    {"benchmark-memory-ratio", Arity::kOne, "R", "Kernels", kAnalyses,
     "The share of the device that grouped benchmarks may take [0.25]",
     [](Text text, Options& o) { o.settings.benchmark_memory_ratio = parse_ratio(text); }},
    {"group-rounding", Arity::kOne, "floor|ceil", "Kernels", kAnalyses, "floor for torch_npu master, ceil for 2.10 [floor]",
     [](Text text, Options& o) { o.settings.group_rounding = parse_choice<GroupRounding>(text); }},
    {"fail-on-fallback", Arity::kFlag, "", "Kernels", kAnalyses, "Fail if a kernel falls back",
     [](Text text, Options& o) { o.settings.fail_on_fallback = text == "true"; }},
    {"step-state", Arity::kOne, "SIZE", "Kernels", kAnalyses,
     "What a training step holds outside its graphs, such as optimizer state",
     [](Text text, Options& o) { o.settings.step_state_bytes = parse_size(text); }},

    {"baseline", Arity::kOne, "OLD.json", "Comparison", kChecks, "Compare with an earlier --json report",
     [](Text text, Options& o) { o.baseline = file_name(text); }},
    {"max-growth", Arity::kOne, "5%|SIZE", "Comparison", kComparisons, "Fail if a memory figure grew by more",
     [](Text text, Options& o) { o.max_growth = parse_growth_limit(text); }},

    {"json", Arity::kFlag, "", "Output", kAll, "Print the result as JSON",
     [](Text text, Options& o) { o.json = text == "true"; }},
    {"junit", Arity::kOne, "FILE", "Output", kChecks, "Write a test case for each subgraph and kernel",
     [](Text text, Options& o) { o.junit = file_name(text); }},
    {"markdown", Arity::kOne, "FILE", "Output", kComparisons, "Write a summary for a job page or a review",
     [](Text text, Options& o) { o.markdown = file_name(text); }},
    {"html", Arity::kOne, "FILE", "Output", kChecks, "Write one page of charts that works offline",
     [](Text text, Options& o) { o.html = file_name(text); }},
    {"timeline", Arity::kFlag, "", "Output", kChecks, "Add the memory at every step to the JSON; --html implies it",
     [](Text text, Options& o) { o.settings.timeline = text == "true"; }},
    {"jobs", Arity::kOne, "N", "Output", kChecks, "Files to work on at once [all cores]",
     [](Text text, Options& o) { o.jobs = static_cast<size_t>(positive(parse_typed_count(text))); }},
    {"quiet", Arity::kFlag, "", "Output", kAll, "No warnings or progress",
     [](Text text, Options& o) { o.quiet = text == "true"; }},
    {"verbose", Arity::kFlag, "", "Output", kAll, "Say why each skipped file was skipped",
     [](Text text, Options& o) { o.verbose = text == "true"; }},
});
// clang-format on

}  // namespace

std::span<const OptionSpec> option_specs() { return kSpecs; }

}  // namespace fxfit
