#include "cli/commands/bindings.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "fxfit/core/error.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

using Names = std::vector<std::string> BindableNames::*;

bool any_has(std::span<const BindableNames> graphs, Names names, const std::string& name) {
  return std::ranges::any_of(graphs,
                             [&](const BindableNames& graph) { return std::ranges::count(graph.*names, name) > 0; });
}

std::string absence(std::span<const BindableNames> graphs, Names names, std::string_view noun) {
  std::vector<std::string_view> distinct;
  absl::flat_hash_set<std::string> seen;
  for (const BindableNames& graph : graphs) {
    for (const std::string& name : graph.*names) {
      if (seen.insert(name).second) distinct.emplace_back(name);
    }
  }
  const bool is_one = graphs.size() == 1;
  return fmt::format("{} {}; {}", is_one ? "the graph has no such" : "no graph or program has that", noun,
                     distinct.empty()
                         ? (is_one ? "it has none" : "they have none")
                         : fmt::format("{} {}s are {}", is_one ? "its" : "their", noun, list_some(distinct)));
}

}  // namespace

void require_bindings(const Settings& settings, std::span<const BindableNames> graphs) {
  if (graphs.empty()) return;
  for (const DimBinding& dim : settings.dims) {
    if (any_has(graphs, &BindableNames::symbols, dim.symbol)) continue;
    fail("--dim {}: {}", excerpt(dim.symbol), absence(graphs, &BindableNames::symbols, "symbol"));
  }
  for (const ShapeBinding& shape : settings.shapes) {
    if (any_has(graphs, &BindableNames::inputs, shape.input) ||
        any_has(graphs, &BindableNames::placeholders, shape.input))
      continue;
    fail("--shape {}: {}", excerpt(shape.input), absence(graphs, &BindableNames::inputs, "input"));
  }
}

}  // namespace fxfit
