#pragma once

#include <string_view>

#include "fxfit/model/graph.h"
#include "read/names/name_index.h"

namespace fxfit {

// The values of one body by name, while it is read. Keys come in any order, so a value exists from its first mention;
// link_body() finds those that were never defined.
class ValueScope {
 public:
  explicit ValueScope(Graph& graph) : graph_(graph), values_(graph.strings) {}

  ValueId operator[](std::string_view name) {
    return values_.find_or_add(name, [&](StringId added) { return graph_.values.add({.name = added}); });
  }

 private:
  Graph& graph_;
  NameIndex<ValueId> values_;
};

}  // namespace fxfit
