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

}  // namespace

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
  if (settings.offload_hessians) recipe.modifiers.front().items.push_back(scalar("offload_hessians", "true"));
  return recipe;
}

}  // namespace fxfit
