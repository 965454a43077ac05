#include "analysis/calibration/methods/methods.h"

#include <algorithm>

namespace fxfit {

std::span<const Method> methods() {
  static const std::vector<Method> table = {};
  return table;
}

const Method* find_method(std::string_view class_name) {
  const std::span<const Method> table = methods();
  const auto found =
      std::find_if(table.begin(), table.end(), [&](const Method& method) { return method.class_name == class_name; });
  return found == table.end() ? nullptr : &*found;
}

std::unique_ptr<Modifier> make_modifier(const RecipeValue& entry) {
  const Method* method = find_method(entry.key);
  return method != nullptr ? method->make(entry) : nullptr;
}

std::vector<DroppedFeature> dropped_features(const Recipe& recipe) {
  std::vector<DroppedFeature> dropped;
  for (const RecipeValue& entry : recipe.modifiers) {
    const Method* method = find_method(entry.key);
    if (method == nullptr || method->last_revision.empty()) continue;
    if (method->dropped_fields.empty()) dropped.push_back({method->class_name, {}, method->last_revision});
    for (const std::string_view field : method->dropped_fields) {
      if (std::ranges::find(entry.items, field, &RecipeValue::key) != entry.items.end()) {
        dropped.push_back({method->class_name, field, method->last_revision});
      }
    }
  }
  return dropped;
}

}  // namespace fxfit
