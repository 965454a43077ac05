#include "fxfit/analysis/settings.h"
#include "fxfit/core/units.h"
#include "report/findings/subjects/subjects.h"

namespace fxfit {
namespace {

using enum Severity;

Statement state(const TooManyTargetsToCut& found) {
  return say(kRefusal, "--cuts optimal: {} target calls are past the limit of {}", found.calls, found.limit);
}

Statement state(const FixedQuantity& found) {
  const std::string_view name = spelling(found.quantity);
  if (found.quantity == Quantity::kSamples) return say(kRefusal, "--maximize samples needs --calibration or --recipe");
  if (!found.value) return say(kRefusal, "--maximize {}: the first input has no such dimension", name);
  return say(kRefusal, "--maximize {}: that dimension is static, fixed at {}; export again with it dynamic", name,
             *found.value);
}

Statement state(const UnlimitedQuantity& found) {
  return say(kRefusal, "--maximize {}: no budget that was given limits it{}", spelling(found.quantity),
             found.has_host_budget ? "" : "; give --host-memory");
}

Statement state(const KeptChoice& found) {
  constexpr std::array<std::string_view, 3> kOptions = {"targets", "targets-per-subgraph", "offload-hessians"};
  return say(kNote, "--{} was given, so it is kept", kOptions[static_cast<size_t>(found.kind)]);
}

Statement state(const LargeHostNeed& found) {
  return say(kWarning, "this plan needs about {} on the host; give --host-memory to plan within yours",
             format_size(found.bytes));
}

Statement state(const ExpertsAreAddedLate&) {
  return say(kWarning,
             "with experts as targets, llm-compressor's trace adds their outputs after the layer has read the sum, so "
             "later layers may be calibrated without them; check the result's accuracy");
}

}  // namespace

Statement word_subject(const SearchFinding& finding) {
  return std::visit([](const auto& kind) { return state(kind); }, finding);
}

}  // namespace fxfit
