#include "fxfit/core/text.h"
#include "fxfit/core/units.h"
#include "report/findings/subjects/subjects.h"

namespace fxfit {
namespace {

using enum Severity;

Statement state(const UnknownModifier& found) {
  const std::string near = suggest(found.modifier, found.known);
  return say(kUnknown, "fxfit has no model of the modifier {}{}", excerpt(found.modifier),
             near.empty() ? "; take it out of the recipe to check the rest" : near);
}

Statement state(const UnmodelledField& found) {
  return say(kUnknown, "fxfit has no model of {}{}{} in {}; take it out of the recipe to check the rest",
             excerpt(found.field), found.value.empty() ? "" : ": ", excerpt(found.value), excerpt(found.modifier));
}

Statement state(const UnvalidatedModifier& found) {
  return say(kNote, "the figures for {} follow its source, and were not held against real runs",
             excerpt(found.modifier));
}

Statement state(RoutingAtWorst) {
  return say(kNote, "each expert is sized as if every token were routed to it, which the data decides");
}

Statement state(const EagerAttentionAssumed&) {
  return say(kNote,
             "with targets inside attention, llm-compressor runs eager attention, so --attention math is assumed");
}

Statement state(const FollowedRelease& found) {
  return {kNote, "the figures follow llm-compressor " + found.version, "llm-compressor " + found.version};
}

std::string refusal_of(const MissingFeature& found) {
  return fmt::format("llm-compressor {} refuses {}{}{}", found.release, found.field, found.field.empty() ? "" : " in ",
                     found.modifier);
}

Statement state(const MissingFeature& found) {
  return say(kUnknown, "{}; take it out, or use --compressor {}", refusal_of(found), found.other_release);
}

Statement state(const OlderReleaseChosen& found) {
  return say(kWarning, "{}, so the figures are for {}; for any other release, use `fxfit run`", refusal_of(found.cause),
             found.cause.other_release);
}

Statement state(const IndivisibleGroups& found) {
  return say(
      kUnknown,
      "llm-compressor refuses the recipe, as the group size {} does not divide the {} columns of {}; ignore such "
      "modules, or choose another group size",
      found.group_size, found.columns, excerpt(found.module));
}

Statement state(const UnresolvedMapping& found) {
  return say(kUnknown,
             "llm-compressor cannot resolve the mapping from '{}' to '{}', as some layer has one without the other; "
             "give the modifier mappings that suit this model",
             excerpt(found.smooth), excerpt(found.balance));
}

Statement state(const NothingToBalance& found) {
  return say(kUnknown,
             "llm-compressor's AWQ divides by zero at {}, which it balances and does not quantize; set duo_scaling: "
             "false, or leave out its mapping",
             excerpt(found.module));
}

Statement state(const IdleIgnorePattern& found) {
  return say(kWarning, "--ignore '{}' leaves out no Linear", excerpt(found.pattern));
}

Statement state(const UnsplitExperts& found) {
  return say(kUnknown,
             "the 3-D weights of {} cannot be split into each expert's Linears; export the model with a Linear for "
             "each expert, or --ignore those modules if they are not quantized",
             list_names(found.modules));
}

Statement state(const HiddenExperts& found) {
  return say(kUnknown,
             "with {0} as a target, llm-compressor traces into {1} and loses its experts, which then belong to no "
             "subgraph; use {1} or the layer as the target",
             excerpt(found.target), excerpt(found.block));
}

Statement state(const NoBatchInput&) {
  return say(kUnknown, "no input has a batch size, so the number of batches is unknown");
}

Statement state(const NoLinearToCalibrate& found) {
  if (found.ignored.empty()) {
    return say(kRefusal,
               "--calibration: the graph calls no module of class Linear, so what calibration needs cannot be told");
  }
  return say(kRefusal,
             "--calibration: the graph's only Linears are ignored ({}); modules of other classes, such as Conv1D, are "
             "not modelled",
             excerpt(found.ignored));
}

Statement state(PaddingWouldFail) {
  return {kNote,
          "this holds for batches with no padding, as oneshot makes them by default; with padding (--mask padded) the "
          "job does not fit",
          "no padding (padded batches do not fit)"};
}

}  // namespace

Statement word_subject(const RecipeFinding& finding) {
  return std::visit([](const auto& kind) { return state(kind); }, finding);
}

}  // namespace fxfit
