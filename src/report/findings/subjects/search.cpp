#include "report/findings/subjects/subjects.h"

namespace fxfit {
namespace {

using enum Severity;

Statement state(const TooManyTargetsToCut& found) {
  return say(kRefusal, "--cuts optimal: {} target calls are past the limit of {}", found.calls, found.limit);
}

}  // namespace

Statement word_subject(const SearchFinding& finding) {
  return std::visit([](const auto& kind) { return state(kind); }, finding);
}

}  // namespace fxfit
