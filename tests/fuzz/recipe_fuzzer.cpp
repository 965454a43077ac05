#include "analysis/calibration/methods/methods.h"
#include "exercise.h"
#include "fxfit/read/recipe.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fxfit;
  return test::fuzz(data, size, [](PaddedText text) {
    const Recipe recipe = read_recipe(text);
    for (const RecipeValue& entry : recipe.modifiers) {
      if (const Method* method = find_method(entry.key)) method->make(entry);
    }
  });
}
