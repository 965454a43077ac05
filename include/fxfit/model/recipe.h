#pragma once

#include <cstdint>
#include <string>
#include <vector>

// An llm-compressor recipe as data. What a field means is for its modifier to say.
namespace fxfit {

struct RecipeValue {
  enum class Kind : uint8_t { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  std::string key;   // Within a map.
  std::string text;  // Of a scalar.
  std::vector<RecipeValue> items;
  int64_t line = 0;  // 0 if it comes from no file.
};

struct Recipe {
  std::string path;
  std::vector<RecipeValue> modifiers;  // In the order in which they run. Each is a map of fields, under its class name.
};

}  // namespace fxfit
