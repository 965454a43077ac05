#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

// What there is to say of a recipe, and of how its run was modelled.
namespace fxfit {

struct UnknownModifier {
  std::string modifier;
  std::vector<std::string> known;
};

// A field of a modifier, or what it turns on, that fxfit has no model of.
struct UnmodelledField {
  std::string modifier;
  std::string field;
  std::string value;  // Empty where any value has that effect.
};

// Its model was not held against real runs.
struct UnvalidatedModifier {
  std::string modifier;
};

// Each expert gets only its own tokens, and how many those are depends on the data.
struct RoutingAtWorst {};

// A target lies inside attention, so llm-compressor traces the eager kind.
struct EagerAttentionAssumed {};

// The release of llm-compressor that the figures follow.
struct FollowedRelease {
  std::string version;
};

// A class, or a field of one, that only another release has.
struct MissingFeature {
  std::string modifier;
  std::string field;  // Empty for the class itself.
  std::string other_release;
  std::string release;
};

// The newest release would refuse the recipe.
struct OlderReleaseChosen {
  MissingFeature cause;
};

struct IndivisibleGroups {
  std::string module;
  int64_t columns = 0;
  int64_t group_size = 0;
};

// Some smooth layer has no balance layer beside it, or the other way round.
struct UnresolvedMapping {
  std::string smooth;
  std::string balance;
};

// AWQ averages the weights of those balance layers that are quantized, and divides by zero if none is.
struct NothingToBalance {
  std::string module;
};

struct IdleIgnorePattern {
  std::string pattern;
};

// Modules whose 3-D weights cannot be split into each expert's Linears.
struct UnsplitExperts {
  std::vector<std::string> modules;
};

// A target lies inside a block that calls its experts in a way that llm-compressor's tracer cannot follow.
struct HiddenExperts {
  std::string target;
  std::string block;  // Its class.
};

struct NoBatchInput {};

// The short form of a recipe has nothing to work on.
struct NoLinearToCalibrate {
  std::string ignored;  // The first Linear, if there are any.
};

// The job passes on unpadded batches, which were assumed, and would not on padded ones.
struct PaddingWouldFail {};

using RecipeFinding = std::variant<UnknownModifier, UnmodelledField, UnvalidatedModifier, RoutingAtWorst,
                                   OlderReleaseChosen, IndivisibleGroups, UnresolvedMapping, NothingToBalance,
                                   EagerAttentionAssumed, FollowedRelease, MissingFeature, IdleIgnorePattern,
                                   UnsplitExperts, HiddenExperts, NoBatchInput, NoLinearToCalibrate, PaddingWouldFail>;

}  // namespace fxfit
