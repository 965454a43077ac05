#pragma once

#include <absl/container/flat_hash_map.h>

#include <string_view>

#include "fxfit/model/graph.h"

namespace fxfit {

// The values of one body by name, while it is read. Keys come in any order, so a value exists from its first mention;
// link_body() finds those that were never defined. Names are views of the input.
class ValueScope {
 public:
  explicit ValueScope(Graph& graph) : graph_(graph) {}

  ValueId operator[](std::string_view name) {
    ValueId& id = values_[name];
    if (!id) id = graph_.values.add({.name = graph_.strings.add(name)});
    return id;
  }

  void reserve(size_t values) { values_.reserve(values); }

 private:
  Graph& graph_;
  absl::flat_hash_map<std::string_view, ValueId> values_;
};

}  // namespace fxfit
