#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "fxfit/model/graph_builder.h"
#include "read/json/json.h"
#include "read/names/name_index.h"

namespace fxfit {

// A graph's modules by path, and its module calls by stack, while it is read.
class ModuleIndex {
 public:
  // Starts with the modules that the graph already has.
  explicit ModuleIndex(GraphBuilder& builder);

  // Adds the module if it is new.
  ModuleId at_path(std::string_view path);
  [[nodiscard]] ModuleId find(std::string_view path) const { return modules_.find(path); }

  // The innermost call of an export's nn_module_stack: "key,path,class" entries joined by ';'.
  CallId call_in(std::string_view stack, size_t depth = 0);

  // The array of {name, classes, attention_window} that plain FX and an archive's fxfit.json share.
  void read_list(json::Value& list);

 private:
  GraphBuilder& builder_;
  NameIndex<ModuleId> modules_;
  ViewMap<CallId> calls_;  // By views of the input.
  std::pair<std::string_view, CallId> latest_call_;
};

}  // namespace fxfit
