#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "analysis/calibration/methods/methods.h"

namespace fxfit {
namespace {

using Kind = RecipeValue::Kind;

RecipeValue scalar(std::string key, std::string text) { return {Kind::kScalar, std::move(key), std::move(text)}; }

RecipeValue list(std::string key, const std::vector<std::string>& texts) {
  RecipeValue value{Kind::kList, std::move(key)};
  for (const std::string& text : texts) value.items.push_back(scalar("", text));
  return value;
}

RecipeValue on_linears(std::string class_name, RecipeValue amount, const Settings& settings) {
  return {Kind::kMap,
          std::move(class_name),
          "",
          {list("targets", {"Linear"}), list("ignore", settings.ignore), std::move(amount)}};
}

Recipe short_form_recipe(const Settings& settings) {
  Recipe recipe;
  switch (settings.calibration) {
    case Calibration::kNone: return recipe;
    case Calibration::kAwq:
      recipe.modifiers = {{Kind::kMap, "AWQModifier"},
                          on_linears("QuantizationModifier", scalar("scheme", "W4A16_ASYM"), settings)};
      return recipe;
    case Calibration::kGptq:
      recipe.modifiers = {on_linears("GPTQModifier", scalar("scheme", "W4A16"), settings)};
      break;
    case Calibration::kSparseGpt:
      recipe.modifiers = {on_linears("SparseGPTModifier", scalar("sparsity", "0.5"), settings)};
      break;
  }
  return recipe;
}

void set_field(RecipeValue& modifier, const std::string& key, std::string text) {
  std::erase_if(modifier.items, [&](const RecipeValue& field) { return field.key == key; });
  modifier.items.push_back(scalar(key, std::move(text)));
}

}  // namespace

bool has_modifier(const Recipe& recipe, std::string_view class_name) {
  return std::ranges::find(recipe.modifiers, class_name, &RecipeValue::key) != recipe.modifiers.end();
}

Recipe recipe_of(const Settings& settings) {
  Recipe recipe = settings.recipe ? *settings.recipe : short_form_recipe(settings);
  for (RecipeValue& modifier : recipe.modifiers) {
    const bool has_hessians = modifier.key == "GPTQModifier" || modifier.key == "SparseGPTModifier";
    if (settings.offload_hessians && has_hessians) set_field(modifier, "offload_hessians", "true");
    if (settings.offload_awq_cache && modifier.key == "AWQModifier") set_field(modifier, "offload_device", "cpu");
  }
  return recipe;
}

}  // namespace fxfit
