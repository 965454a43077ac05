#include "read/recipe/yaml.h"

#include <absl/container/flat_hash_map.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "fxfit/core/error.h"
#include "fxfit/core/limits.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

using Kind = RecipeValue::Kind;

// Builds the tree from the parser's events, which lets it stop as soon as a limit is passed.
class TreeBuilder : public YAML::EventHandler {
 public:
  RecipeValue take() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(has_document_, true)) fail("line {}: a second document starts; a recipe is one", mark.line + 1);
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add({.line = mark.line + 1}, anchor); }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& text) override {
    add({.kind = Kind::kScalar, .text = text, .line = mark.line + 1}, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) fail("line {}: an alias stands for a value that holds it", mark.line + 1);
    add(copy(found->second, mark.line + 1), YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::kList, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::kMap, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  // A list or map whose end has not come yet.
  struct Open {
    RecipeValue value;
    YAML::anchor_t anchor;
    std::optional<RecipeValue> key;  // It waits for its value.
    absl::flat_hash_map<std::string, size_t> positions;
  };

  void open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    check_depth(open_.size(), mark.line + 1);
    open_.push_back({{.kind = kind, .line = mark.line + 1}, anchor});
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    add(std::move(closed.value), closed.anchor);
  }

  void add(RecipeValue value, YAML::anchor_t anchor) {
    spend(value, value.line);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = copy(value, value.line);
    if (open_.empty()) {
      root_ = std::move(value);
      return;
    }
    Open& parent = open_.back();
    if (parent.value.kind == Kind::kList) {
      parent.value.items.push_back(std::move(value));
    } else if (!parent.key) {
      if (value.kind != Kind::kScalar) fail("line {}: a key must be a name", value.line);
      parent.key = std::move(value);
    } else {
      RecipeValue key = *std::exchange(parent.key, std::nullopt);
      if (key.text == "<<") return merge(parent, std::move(value));
      value.key = std::move(key.text);
      value.line = key.line;
      place_of(parent, value.key).first = std::move(value);
    }
  }

  // The entry of that key, and whether it is new.
  static std::pair<RecipeValue&, bool> place_of(Open& map, const std::string& key) {
    const auto [position, is_new] = map.positions.emplace(key, map.value.items.size());
    if (is_new) map.value.items.emplace_back();
    return {map.value.items[position->second], is_new};
  }

  static void merge(Open& map, RecipeValue source) {
    if (source.kind == Kind::kList) {
      for (RecipeValue& each : source.items) merge(map, std::move(each));
      return;
    }
    if (source.kind != Kind::kMap) fail("line {}: '<<' merges maps, and this is not one", source.line);
    for (RecipeValue& entry : source.items) {
      if (const auto [place, is_new] = place_of(map, entry.key); is_new) place = std::move(entry);
    }
  }

  RecipeValue copy(const RecipeValue& value, int64_t line) {
    spend_on_all(value, open_.size(), line);
    return value;
  }

  void spend_on_all(const RecipeValue& value, size_t depth, int64_t line) {
    spend(value, line);
    if (!value.items.empty()) check_depth(depth, line);
    for (const RecipeValue& item : value.items) spend_on_all(item, depth + 1, line);
  }

  void spend(const RecipeValue& value, int64_t line) {
    bytes_ += value.key.size() + value.text.size();
    if (++values_ > limits::kRecipeValues || bytes_ > limits::kRecipeExpandedBytes) {
      fail("line {}: with its aliases written out, the recipe passes the limit of {} values or {} MiB", line,
           limits::kRecipeValues, limits::kRecipeExpandedBytes >> 20);
    }
  }

  static void check_depth(size_t depth, int64_t line) {
    if (depth >= limits::kNesting) fail("line {}: values nest deeper than the limit of {}", line, limits::kNesting);
  }

  RecipeValue root_;
  std::vector<Open> open_;
  absl::flat_hash_map<YAML::anchor_t, RecipeValue> anchors_;
  bool has_document_ = false;
  size_t values_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

RecipeValue parse_yaml(std::string_view text) {
  std::istringstream stream{std::string(text)};
  TreeBuilder builder;
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    fail("line {}: not valid YAML: {}", std::max(error.mark.line, 0) + 1, excerpt(error.msg));
  }
  return builder.take();
}

}  // namespace fxfit
