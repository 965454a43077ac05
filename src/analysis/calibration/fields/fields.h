#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/calibration/session/session.h"
#include "fxfit/model/recipe.h"

namespace fxfit {

// Throws Error with the value's line and key.
[[noreturn]] void fail_at(const RecipeValue& value, std::string_view cause);

std::string_view text_of(const RecipeValue& value);
std::span<const RecipeValue> items_of(const RecipeValue& list);
// A list of names, or a single one.
std::vector<std::string_view> names_of(const RecipeValue& value);

// A modifier's fields, or a map within them. It remembers which were read, so that no other passes unnoticed. A field
// that is null counts as absent, and one of the wrong kind throws Error. The recipe must outlive it.
class Fields {
 public:
  // For one of Recipe::modifiers. The fields that every modifier has count as read.
  explicit Fields(const RecipeValue& entry);

  // A map within this one. Its unread fields are reported with this one's.
  [[nodiscard]] Fields nested(const RecipeValue& map) const;
  [[nodiscard]] const RecipeValue& map() const { return *map_; }

  // Whether the key is written, if only as null.
  [[nodiscard]] bool has(std::string_view key) const;
  // Null if it is absent.
  const RecipeValue* take(std::string_view key);
  const RecipeValue& require(std::string_view key);

  bool flag(std::string_view key, bool absent);
  int64_t integer(std::string_view key, int64_t absent, int64_t least = 1);
  double number(std::string_view key, double absent);
  std::string_view text(std::string_view key, std::string_view absent = {});
  std::vector<std::string_view> names(std::string_view key, std::vector<std::string_view> absent = {});
  // The position of its value among the choices, whatever its case.
  std::optional<size_t> choice(std::string_view key, std::initializer_list<std::string_view> choices);

  // For fields that have no bearing on memory.
  void skip(std::initializer_list<std::string_view> keys);
  // Puts a field back, because fxfit cannot follow its value.
  void refuse(std::string_view key);
  // Names each field that was not read, as "GPTQModifier.weights.key", through Session::cannot_model.
  void report_unread(Session& session) const;

 private:
  struct Progress;

  Fields(const RecipeValue& map, std::string path, std::shared_ptr<Progress> progress);
  [[nodiscard]] const RecipeValue* find(std::string_view key) const;

  const RecipeValue* map_;
  std::string path_;
  std::shared_ptr<Progress> progress_;
};

}  // namespace fxfit
