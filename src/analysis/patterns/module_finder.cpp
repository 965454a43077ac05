#include "analysis/patterns/module_finder.h"

#include "analysis/patterns/module_pattern.h"

namespace fxfit {

void ModuleFinder::index() const {
  const Graph& graph = graph_;
  for (ModuleId id : graph.modules.ids()) {
    const auto add = [&](std::string_view name) {
      std::vector<ModuleId>& modules = named_[name];
      if (modules.empty() || modules.back() != id) modules.push_back(id);
    };
    add(graph.path_of(id));
    for (StringId name : graph.classes_of(id)) {
      add(graph.strings[name]);
      if (graph.strings[name] == "LinearBase") add("Linear");  // vLLM's linear layers.
    }
  }
}

std::vector<ModuleId> ModuleFinder::find(std::string_view pattern) const {
  constexpr int kScansBeforeIndexing = 8;  // An index costs about as much.
  if (!pattern.starts_with("re:") && ++names_asked_ > kScansBeforeIndexing) {
    if (named_.empty()) index();
    const auto found = named_.find(pattern);
    return found != named_.end() ? found->second : std::vector<ModuleId>();
  }
  const ModuleSet matched = match_modules(graph_, pattern);
  std::vector<ModuleId> modules;
  for (ModuleId id : graph_.modules.ids()) {
    if (matched[id]) modules.push_back(id);
  }
  return modules;
}

}  // namespace fxfit
