#include <array>

#include "fxfit/core/text.h"
#include "report/findings/subjects/subjects.h"

namespace fxfit {
namespace {

using enum Severity;

Statement state(const NoDefaultTarget&) {
  return say(kNote,
             "no repeated, numbered module class reads over half of the weights, so the graph is one subgraph; "
             "--targets chooses where to cut");
}

Statement state(const UnmatchedTarget& found) {
  constexpr std::array<std::string_view, 4> kObstacles = {
      "", " (this file records no classes: use names or 're:')",
      " (an export records no base classes: use the module's own class)",
      " (fused experts are split into such modules only under --calibration or --recipe)"};
  return say(kRefusal, "--targets '{}' matches no module{}{}", excerpt(found.pattern),
             kObstacles[static_cast<size_t>(found.obstacle)], suggest(found.pattern, found.names));
}

Statement state(const UncalledTarget& found) {
  return say(
      kWarning, "--targets '{}' matches only modules that {}", excerpt(found.pattern),
      found.is_nested
          ? "are called only inside a nested graph, or an encoder or tower under calibration, which cannot be cut; if "
            "that is a no_grad block, export under torch.no_grad()"
          : "are never called in this graph, such as containers, the root, or those inside an opaque module");
}

Statement state(const NoTargetIsCalled& found) {
  return say(kRefusal, "no pattern matches a call: {}", state(found.first).text);
}

}  // namespace

Statement word_subject(const TargetFinding& finding) {
  return std::visit([](const auto& kind) { return state(kind); }, finding);
}

}  // namespace fxfit
