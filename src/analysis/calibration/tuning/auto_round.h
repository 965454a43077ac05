#pragma once

#include <memory>

#include "analysis/calibration/session/session.h"
#include "fxfit/model/recipe.h"

namespace fxfit {

std::unique_ptr<Modifier> make_auto_round(const RecipeValue& entry);

}  // namespace fxfit
