#include "report/findings/subjects/subjects.h"

namespace fxfit {
namespace {

Statement state(const SkippedUnread& found) {
  return {Severity::kCaveat, fmt::format("{}: skipped: {}", found.path, found.reason), "a file could not be read"};
}

}  // namespace

Statement word_subject(const InputFinding& finding) {
  return std::visit([](const auto& kind) { return state(kind); }, finding);
}

}  // namespace fxfit
