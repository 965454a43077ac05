#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "cli/options/options.h"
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
  const auto found = std::find(names.begin(), names.end(), text);
  if (found == names.end()) fail("'{}' is not one of {}", excerpt(text), fmt::join(names, ", "));
  return static_cast<Choice>(found - names.begin());
}

int64_t positive(int64_t number) {
  if (number == 0) fail("it must be more than 0");
  return number;
}

double parse_ratio(std::string_view text) {
  const double ratio = parse_real(text);
  if (ratio <= 0 || ratio > 1) fail("{} is not a ratio in (0, 1]", excerpt(text));
  return ratio;
}

std::pair<std::string, std::string_view> split_binding(std::string_view text, std::string_view example) {
  const size_t equals = text.rfind('=');
  if (equals == std::string_view::npos || equals == 0 || equals + 1 == text.size()) {
    fail("'{}' is not of the form {}", excerpt(text), example);
  }
  return {std::string(text.substr(0, equals)), text.substr(equals + 1)};
}

void add_shape(std::string_view text, Options& options) {
  auto [input, sizes] = split_binding(text, "input_ids=8x4096");
  if (sizes.find_first_not_of("0123456789x") != std::string_view::npos) {
    fail("'{}' is not of the form input_ids=8x4096", excerpt(text));
  }
  std::vector<ShapeBinding>& shapes = options.settings.shapes;
  if (std::ranges::count(shapes, input, &ShapeBinding::input) > 0) fail("'{}' is given twice", excerpt(input));
  shapes.push_back({std::move(input)});
  for (std::string_view size : split(sizes, 'x')) shapes.back().sizes.push_back(positive(parse_count(size)));
}

void add_dim(std::string_view text, Options& options) {
  auto [symbol, size] = split_binding(text, "u0=4096");
  std::vector<DimBinding>& dims = options.settings.dims;
  if (std::ranges::count(dims, symbol, &DimBinding::symbol) > 0) fail("'{}' is given twice", excerpt(symbol));
  dims.push_back({std::move(symbol), parse_count(size)});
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
    {"reserve", Arity::kOne, "SIZE", "Budgets", kAnalyses, "Device memory that a graph may not use [0; plan: 10%]",
     [](Text text, Options& o) { o.settings.reserve_bytes = parse_size(text); }},
    {"residency", Arity::kOne, "sequential|whole", "Budgets", kAnalyses,
     "Judge one subgraph at a time, or the whole model [sequential]",
     [](Text text, Options& o) { o.settings.residency = parse_choice<Residency>(text); }},
    {"host-memory", Arity::kOne, "SIZE", "Budgets", kAnalyses, "The host's budget",
     [](Text text, Options& o) { o.settings.host_memory_bytes = positive(parse_size(text)); }},

    {"targets", Arity::kMany, "PATTERN", "Graphs", kAnalyses,
     "Cut at this class, module name or re:EXPRESSION; repeatable [the repeated layer]",
     [](Text text, Options& o) { o.settings.targets.emplace_back(text); }},
    {"targets-per-subgraph", Arity::kOne, "N", "Graphs", kAnalyses, "Targets in each subgraph [1]",
     [](Text text, Options& o) { o.settings.targets_per_subgraph = positive(parse_count(text)); }},
    {"cuts", Arity::kOne, "even|optimal", "Graphs", kAnalyses, "Also find the fewest uneven cuts that fit [even]",
     [](Text text, Options& o) { o.settings.cuts = parse_choice<Cuts>(text); }},
    {"shape", Arity::kMany, "INPUT=AxB", "Graphs", kAnalyses, "An input's sizes; repeatable [as traced]", add_shape},
    {"dim", Arity::kMany, "SYMBOL=N", "Graphs", kAnalyses, "A symbolic size; repeatable [as traced]", add_dim},
    {"attention", Arity::kOne, "flash|math", "Graphs", kAnalyses, "The attention kernel to assume [flash]",
     [](Text text, Options& o) { o.settings.attention = parse_choice<AttentionKernel>(text); }},
    {"schema-key", Arity::kOne, "exact|dtensor", "Graphs", kAnalyses, "What makes two calls the same [exact]",
     [](Text text, Options& o) { o.settings.schema_key = parse_choice<SchemaKeyKind>(text); }},

    {"calibration", Arity::kOne, "none|gptq|sparsegpt|awq", "Calibration", kAnalyses, "llm-compressor's method [none]",
     [](Text text, Options& o) { o.settings.calibration = parse_choice<Calibration>(text); }},
    {"samples", Arity::kOne, "N", "Calibration", kAnalyses, "Calibration samples [512]",
     [](Text text, Options& o) { o.settings.samples = positive(parse_count(text)); }},
    {"ignore", Arity::kMany, "PATTERN", "Calibration", kAnalyses, "Linears to leave out; repeatable, or '' for none [lm_head]",
     [](Text text, Options& o) { if (!text.empty()) o.settings.ignore.emplace_back(text); }},
    {"offload-hessians", Arity::kFlag, "", "Calibration", kAnalyses, "Keep all Hessians but the current one on the host",
     [](Text text, Options& o) { o.settings.offload_hessians = text == "true"; }},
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

    {"baseline", Arity::kOne, "OLD.json", "Comparison", kChecks, "Compare with an earlier --json report",
     [](Text text, Options& o) { o.baseline = file_name(text); }},
    {"max-growth", Arity::kOne, "5%|SIZE", "Comparison", kComparisons, "Fail if a memory figure grew by more",
     [](Text text, Options& o) { o.max_growth = text; }},

    {"json", Arity::kFlag, "", "Output", kAll, "Print the result as JSON",
     [](Text text, Options& o) { o.json = text == "true"; }},
    {"junit", Arity::kOne, "FILE", "Output", kChecks, "Write a test case for each subgraph and kernel",
     [](Text text, Options& o) { o.junit = file_name(text); }},
    {"markdown", Arity::kOne, "FILE", "Output", kComparisons, "Write a summary for a job page or a review",
     [](Text text, Options& o) { o.markdown = file_name(text); }},
    {"html", Arity::kOne, "FILE", "Output", kChecks, "Write one page of charts that works offline",
     [](Text text, Options& o) { o.html = file_name(text); }},
    {"jobs", Arity::kOne, "N", "Output", kChecks, "Files to work on at once [all cores]",
     [](Text text, Options& o) { o.jobs = static_cast<size_t>(positive(parse_count(text))); }},
    {"quiet", Arity::kFlag, "", "Output", kAll, "No warnings or progress",
     [](Text text, Options& o) { o.quiet = text == "true"; }},
    {"verbose", Arity::kFlag, "", "Output", kAll, "Say why each skipped file was skipped",
     [](Text text, Options& o) { o.verbose = text == "true"; }},
});
// clang-format on

}  // namespace

std::span<const OptionSpec> option_specs() { return kSpecs; }

}  // namespace fxfit
