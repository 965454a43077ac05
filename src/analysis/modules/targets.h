#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/patterns/module_pattern.h"
#include "fxfit/analysis/bound_sizes.h"
#include "fxfit/analysis/findings/finding.h"

namespace fxfit {

// fxfit-export gives this last base class to what llm-compressor's tracer does not enter, such as a vision tower.
inline constexpr std::string_view kUntracedClass = "Untraced";

struct Targets {
  std::vector<std::string> patterns;
  ModuleSet modules;
  Findings findings;
};

// With no patterns, the default target, which for a calibration is the model's `_no_split_modules` where the graph
// records them. Throws Refusal if a pattern matches no module, or if none matches a call.
Targets select_targets(const Graph& graph, const BoundSizes& sizes, std::span<const std::string> patterns,
                       bool calibrates = false);

// The outermost class that is called at least twice, whose instances are all numbered children, and whose calls read
// over half of the weights. llm-compressor cuts at the layers even where the embeddings outweigh them, so for
// calibration any weights will do.
std::optional<std::string> default_target(const Graph& graph, const BoundSizes& sizes, bool calibrates);

// As "layers.3" is.
bool is_numbered_child(std::string_view path);

}  // namespace fxfit
