#pragma once

#include <span>
#include <string>
#include <vector>

#include "fxfit/analysis/bound_sizes.h"
#include "fxfit/analysis/findings/finding.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/model/graph.h"

namespace fxfit {

// The symbols' values, and what there is to say of them.
struct SymbolBinding {
  SymbolValues symbols;
  Findings findings;
};

// Gives each symbol its value: from the settings, else from the traced example, else its upper bound.
// `input_names` are the signature's. A name that the graph lacks is passed over, since another graph may have it.
// Throws Refusal for a binding that the graph cannot take.
SymbolBinding bind_symbols(const Graph& graph, std::span<const std::string> input_names, const Settings& settings);

// The names by which sizes can be given.
struct BindableNames {
  std::vector<std::string> inputs;
  std::vector<std::string> placeholders;  // The inputs again, as the graph's nodes call them.
  std::vector<std::string> symbols;
};
BindableNames bindable_names(const Graph& graph);

// The symbols that these expressions depend on, in order of id.
std::vector<SymbolId> symbols_in(const Expressions& expressions, std::span<const ExprId> roots);

}  // namespace fxfit
