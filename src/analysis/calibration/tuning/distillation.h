#pragma once

#include <memory>

#include "analysis/calibration/session/session.h"
#include "fxfit/model/recipe.h"

namespace fxfit {

std::unique_ptr<Modifier> make_qad(const RecipeValue& entry);

}  // namespace fxfit
