#include "analysis/calibration/fields/fields.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/patterns/module_pattern.h"
#include "fxfit/core/error.h"
#include "fxfit/core/text.h"

namespace fxfit {

using Kind = RecipeValue::Kind;

void fail_at(const RecipeValue& value, std::string_view cause) {
  const Error error(value.key.empty() ? std::string(cause) : fmt::format("{}: {}", excerpt(value.key), cause));
  throw value.line == 0 ? error : error.at(fmt::format("line {}", value.line));
}

std::string_view text_of(const RecipeValue& value) {
  if (value.kind != Kind::kScalar) fail_at(value, "expected a single value");
  try {  // Here, a bad expression still has its line.
    if (value.text.starts_with("re:")) match_modules(Graph(), value.text);
  } catch (const Error& error) {
    fail_at(value, error.what());
  }
  return value.text;
}

std::span<const RecipeValue> items_of(const RecipeValue& list) {
  if (list.kind != Kind::kList) fail_at(list, "expected a list");
  return list.items;
}

std::vector<std::string_view> names_of(const RecipeValue& value) {
  if (value.kind == Kind::kScalar) return {text_of(value)};
  std::vector<std::string_view> names;
  for (const RecipeValue& item : items_of(value)) {
    if (item.kind != Kind::kScalar) fail_at(value, "expected a list of names");
    names.push_back(text_of(item));
  }
  return names;
}

struct Fields::Progress {
  std::vector<std::pair<const RecipeValue*, std::string>> maps;
  absl::flat_hash_set<const RecipeValue*> read;
};

Fields::Fields(const RecipeValue& entry) : Fields(entry, entry.key, std::make_shared<Progress>()) {
  skip({"index", "group", "start", "end", "update", "requires_calibration_data"});
}

Fields::Fields(const RecipeValue& map, std::string path, std::shared_ptr<Progress> progress)
    : map_(&map), path_(std::move(path)), progress_(std::move(progress)) {
  if (map.kind != Kind::kMap) fail_at(map, "expected a map of fields");
  progress_->maps.emplace_back(map_, path_);
}

Fields Fields::nested(const RecipeValue& map) const {
  return {map, map.key.empty() ? path_ : fmt::format("{}.{}", path_, excerpt(map.key)), progress_};
}

const RecipeValue* Fields::find(std::string_view key) const {
  const auto found = std::ranges::find(map_->items, key, &RecipeValue::key);
  return found == map_->items.end() ? nullptr : &*found;
}

bool Fields::has(std::string_view key) const { return find(key) != nullptr; }

const RecipeValue* Fields::take(std::string_view key) {
  const RecipeValue* value = find(key);
  if (value == nullptr || value->kind == Kind::kNull) return nullptr;
  progress_->read.insert(value);
  return value;
}

const RecipeValue& Fields::require(std::string_view key) {
  const RecipeValue* value = take(key);
  if (value == nullptr) fail_at(*map_, fmt::format("'{}' is missing", key));
  return *value;
}

bool Fields::flag(std::string_view key, bool absent) {
  const RecipeValue* value = take(key);
  if (value == nullptr) return absent;
  const std::string text(text_of(*value));
  bool result = absl::EqualsIgnoreCase(text, "on");
  if (result || absl::EqualsIgnoreCase(text, "off") || absl::SimpleAtob(text, &result)) return result;
  fail_at(*value, fmt::format("expected true or false, not '{}'", excerpt(text)));
}

int64_t Fields::integer(std::string_view key, int64_t absent, int64_t least) {
  const RecipeValue* value = take(key);
  if (value == nullptr) return absent;
  const double result = number(key, 0);
  if (result != std::floor(result) || result < static_cast<double>(least) || result > INT32_MAX) {
    fail_at(*value,
            fmt::format("expected a whole number from {} to {}, not '{}'", least, INT32_MAX, excerpt(value->text)));
  }
  return static_cast<int64_t>(result);
}

double Fields::number(std::string_view key, double absent) {
  const RecipeValue* value = take(key);
  if (value == nullptr) return absent;
  double result = 0;
  if (absl::SimpleAtod(std::string(text_of(*value)), &result) && std::isfinite(result)) return result;
  fail_at(*value, fmt::format("expected a number, not '{}'", excerpt(value->text)));
}

std::string_view Fields::text(std::string_view key, std::string_view absent) {
  const RecipeValue* value = take(key);
  return value != nullptr ? text_of(*value) : absent;
}

std::vector<std::string_view> Fields::names(std::string_view key, std::vector<std::string_view> absent) {
  const RecipeValue* value = take(key);
  return value != nullptr ? names_of(*value) : std::move(absent);
}

std::optional<size_t> Fields::choice(std::string_view key, std::initializer_list<std::string_view> choices) {
  const RecipeValue* value = take(key);
  if (value == nullptr) return std::nullopt;
  const std::string text(text_of(*value));
  for (const std::string_view& each : choices) {
    if (absl::EqualsIgnoreCase(text, std::string(each))) return &each - choices.begin();
  }
  fail_at(*value, fmt::format("expected one of {}, not '{}'", fmt::join(choices, ", "), excerpt(text)));
}

void Fields::skip(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) take(key);
}

void Fields::refuse(std::string_view key) { progress_->read.erase(find(key)); }

void Fields::report_unread(Session& session) const {
  for (const auto& [map, path] : progress_->maps) {
    for (const RecipeValue& field : map->items) {
      if (field.kind == Kind::kNull || progress_->read.contains(&field)) continue;
      session.cannot_model(fmt::format("{}.{}", path, excerpt(field.key)));
    }
  }
}

}  // namespace fxfit
