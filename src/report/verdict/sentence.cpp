#include "report/verdict/sentence.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "fxfit/core/units.h"
#include "fxfit/report/diff_report.h"
#include "report/findings/figures.h"
#include "report/findings/program_wording.h"
#include "report/findings/subjects/kernels.h"
#include "report/findings/wording.h"

namespace fxfit {
namespace {

// How many things of one kind fit.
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

  [[nodiscard]] std::string clause(std::string_view noun) const {
    if (missing() == 0) return all == 1 ? fmt::format("the {} fits", noun) : "all " + format_count(all, noun) + " fit";
    const std::string_view verb = unknown > 0      ? "cannot be shown to fit"
                                  : missing() == 1 ? "does not fit"
                                                   : "do not fit";
    if (all == 1) return fmt::format("the {} {}", noun, verb);
    return fmt::format("{} of {} {}", format_count(missing()), format_count(all, noun), verb);
  }
};

// What a sentence says of each check. Those that fail come first, since they explain the verdict.
class Clauses {
 public:
  explicit Clauses(const std::vector<Failure>& failures) {
    for (const Failure& failure : failures) failed_.insert(failure.check);
  }

  void add(std::string text, std::initializer_list<Check> checks = {}) {
    const bool has_failed = std::ranges::any_of(checks, [&](Check check) { return failed_.contains(check); });
    texts_.insert(has_failed ? texts_.begin() + failing_++ : texts_.end(), std::move(text));
  }

  [[nodiscard]] bool empty() const { return texts_.empty(); }
  [[nodiscard]] std::string joined() const { return fmt::to_string(fmt::join(texts_, "; ")); }

 private:
  absl::flat_hash_set<Check> failed_;
  std::vector<std::string> texts_;
  ptrdiff_t failing_ = 0;
};

std::string describe_device(const Device& device, std::string_view aside) {
  if (device.name.empty() && aside.empty()) return format_size(device.memory_bytes);
  if (device.name.empty()) return fmt::format("{} ({})", format_size(device.memory_bytes), aside);
  return fmt::format("{} ({}{}{})", device.name, format_size(device.memory_bytes), aside.empty() ? "" : ", ", aside);
}

std::string graph_clause(const Report& report, const std::string& place) {
  const Settings& settings = report.settings;
  Tally runs;
  Tally subgraphs;
  bool all_are_cut = true;
  for (const GraphResult& graph : report.graphs) {
    runs.add(graph.run.device.fits);
    all_are_cut = all_are_cut && judges_subgraphs(graph, settings);
    for (const SubgraphResult& subgraph : graph.subgraphs) subgraphs.add(subgraph.fits);
  }
  if (all_are_cut && (subgraphs.missing() > 0 || runs.missing() == 0)) {
    return fmt::format("{} {}, one subgraph at a time", subgraphs.clause("subgraph"), place);
  }
  return fmt::format("{} {}", runs.clause(settings.residency == Residency::kWhole ? "whole model" : "run"), place);
}

std::string program_clause(const Report& report) {
  Tally tally;
  std::string noun;
  for (const ProgramResult& program : report.programs) {
    if (program.is_judged_with_forward()) continue;
    tally.add(program.device.fits);
    noun = noun.empty() || noun == program_subject(program) ? program_subject(program) : "compiled program";
  }
  return tally.clause(noun);
}

std::string host_clause(const Report& report, int64_t host_bytes) {
  Tally tally;
  for (const GraphResult& graph : report.graphs) tally.add(graph.run.host.fits);
  const std::string_view verb = tally.too_large > 0 ? "is not" : tally.unknown > 0 ? "cannot be shown to be" : "is";
  return fmt::format("the host's {} {} enough", format_size(host_bytes), verb);
}

std::string kernel_clause(const Report& report, const std::string& place) {
  const int64_t fallbacks = std::ranges::count(report.kernels, KernelDecision::kFallback, &KernelResult::decision);
  if (fallbacks == 0) return "no kernel falls back" + place;
  return fmt::format("{} of {} {} back{}{}", format_count(fallbacks),
                     format_count(std::ssize(report.kernels), "kernel"), fallbacks == 1 ? "falls" : "fall", place,
                     report.settings.fail_on_fallback ? "" : " (allowed without --fail-on-fallback)");
}

void add_device_clauses(const Report& report, const Device& device, Clauses& clauses) {
  const int64_t reserve = report.settings.reserve_bytes;
  const std::string place = describe_device(device, reserve == 0 ? "no reserve" : format_size(reserve) + " reserved");
  if (!report.graphs.empty())
    clauses.add(graph_clause(report, place), {Check::kSubgraph, Check::kRun, Check::kWholeModel});
  if (!report.programs.empty())
    clauses.add(program_clause(report) + (clauses.empty() ? " " + place : ""), {Check::kProgram});
  Tally launches;
  for (const KernelResult& kernel : report.kernels) {
    if (kernel.launch) launches.add(kernel.launch->fits);
  }
  if (launches.missing() > 0) clauses.add(launches.clause("kernel") + " when first launched", {Check::kLaunch});
}

// Empty if there are none, or if they are beside the point of a failure.
std::string caveat_clause(const Report& report) {
  constexpr size_t kMostCaveats = 3;
  constexpr size_t kCaveatWidth = 60;
  if (report.caveats.empty() || (report.verdict != Verdict::kPass && !report.settings.strict)) return {};
  absl::flat_hash_set<std::string_view> seen;
  std::vector<std::string> briefs;
  for (const Caveat& caveat : report.caveats) {
    if (seen.insert(caveat.brief).second) briefs.push_back(caveat.brief);
  }
  return fmt::format("{} {}", report.settings.strict ? "--strict fails it, as" : "but",
                     list_shortened(briefs, kMostCaveats, kCaveatWidth));
}

}  // namespace

std::string verdict_sentence(const Report& report) {
  const Settings& settings = report.settings;
  Clauses clauses(report.failures);
  if (settings.device) add_device_clauses(report, *settings.device, clauses);
  if (!report.graphs.empty() && settings.host_memory_bytes) {
    clauses.add(host_clause(report, *settings.host_memory_bytes), {Check::kHost});
  }
  if (settings.device && !report.kernels.empty() && (clauses.empty() || has_npu_kernels(report))) {
    clauses.add(kernel_clause(report, clauses.empty() ? " on " + describe_device(*settings.device, "") : ""),
                {Check::kKernel});
  }
  if (report.baseline && report.baseline->limit) clauses.add(growth_clause(*report.baseline), {Check::kGrowth});

  if (std::string caveats = caveat_clause(report); !caveats.empty()) clauses.add(std::move(caveats));
  if (!settings.device) {
    clauses.add(fmt::format("give --device NAME or --device-memory SIZE for a verdict{}",
                            clauses.empty() ? "" : " on the device"));
  }
  return clauses.empty() ? "there was nothing to judge" : clauses.joined();
}

}  // namespace fxfit
