#include "analysis/calibration/rotations/quip.h"

#include <string_view>
#include <vector>

#include "analysis/calibration/rotations/rotating_modifier.h"
#include "analysis/calibration/tensors/modules.h"

namespace fxfit {
namespace {

// llm-compressor's QuIPModifier, which rotates each Linear's weight, and turns its inputs or outputs back as it runs.
class Quip : public RotatingModifier {
 public:
  explicit Quip(const RecipeValue& entry) : RotatingModifier(entry) {
    const std::vector<bool> rotations = read_rotations(fields_, {"v", "u"}, {"v"});
    const std::vector<std::string_view> targets = fields_.names("targets", {"Linear"});
    const std::vector<std::string_view> ignore = fields_.names("ignore", {"lm_head"});
    TransformScheme scheme = read_common_scheme(fields_, MatrixKind::kRandomHadamard);
    const auto add = [&](Location first, Location inverse) {
      scheme.apply = {{targets, first, false, ignore}, {targets, inverse, true, ignore}};
      created_.push_back(scheme);
    };
    if (rotations[0]) add(Location::kInput, Location::kWeightInput);
    if (rotations[1]) add(Location::kWeightOutput, Location::kOutput);
  }

 private:
  std::vector<TransformScheme> create_config(Session& /*session*/) override { return created_; }

  void prepare(Session& session, const ModuleSet& targets) override {
    if (holds_embeddings(session, targets)) untie_word_embeddings(session);
  }

  std::vector<TransformScheme> created_;
};

}  // namespace

std::unique_ptr<Modifier> make_quip(const RecipeValue& entry) { return std::make_unique<Quip>(entry); }

}  // namespace fxfit
