#pragma once

#include <absl/container/flat_hash_map.h>

#include <string_view>
#include <vector>

#include "fxfit/model/graph.h"

namespace fxfit {

// Matches many patterns against one graph: a name costs only as much as what it matches. The graph must outlive it.
class ModuleFinder {
 public:
  explicit ModuleFinder(const Graph& graph) : graph_(graph) {}

  // What match_modules matches, in order of id.
  [[nodiscard]] std::vector<ModuleId> find(std::string_view pattern) const;

 private:
  void index() const;

  const Graph& graph_;
  mutable int names_asked_ = 0;
  mutable absl::flat_hash_map<std::string_view, std::vector<ModuleId>> named_;  // By path and by class.
};

}  // namespace fxfit
