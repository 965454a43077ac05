#include "fxfit/core/units.h"
#include "report/findings/subjects/subjects.h"

namespace fxfit {
namespace {

using enum Severity;

Statement state(const CalibratedAtExample& found) {
  return say(kWarning, "calibration is sized at the traced {}; {}", format_shape(found.sizes),
             found.is_static ? "the file fixes it, so export again for another batch or sequence length"
                             : "give your own batch and sequence length with --shape");
}

}  // namespace

Statement word_subject(const SizeFinding& finding) {
  return std::visit([](const auto& kind) { return state(kind); }, finding);
}

}  // namespace fxfit
