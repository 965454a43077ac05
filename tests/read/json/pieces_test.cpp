#include "read/json/pieces.h"

#include <gmock/gmock.h>

#include <random>

namespace fxfit::json {
namespace {

// Each member of the root, with a list's elements apart.
struct Names {
  std::vector<std::string> seen;

  void operator()(std::string_view key, Value& value) {
    if (first_character(value) != '[') return seen.push_back(std::string(key));
    for_each_element(value, [&](Value& element) {
      with_field(element, "name", [&](Value& name) { seen.push_back(fmt::format("{}:{}", key, string(name))); });
    });
  }
};

std::optional<std::vector<std::string>> whole(std::string text) try {
  Names names;
  Document(PaddedText::of(text)).read([&](Value& root) { for_each_field(root, names); });
  return names.seen;
} catch (const Error&) {
  return std::nullopt;
}

std::optional<std::vector<std::string>> in_pieces(std::string_view text, size_t piece_bytes) {
  Names names;
  const auto visit = [&](std::string_view key, Value& value) { names(key, value); };
  return try_each_field_in_pieces(text, visit, piece_bytes) ? std::optional(names.seen) : std::nullopt;
}

std::string list(std::string_view more = "") {
  std::string text = "[";
  for (int index = 0; index < 12; ++index) {
    text += fmt::format(R"({}{{"name": "n\u00e9{}"{}}})", index == 0 ? "" : ", ", index, more);
  }
  return text + "]";
}

TEST(Pieces, GiveWhatTheWholeGivesWhereverTheyAreCut) {
  const std::string text =
      fmt::format(R"({{"a": {}, "v": 1, "b": {}, "c": []}})", list(), list(R"(, "s": "}, {\"name\": ")"));
  ASSERT_EQ(whole(text)->size(), 25U);
  for (size_t size = 70; size < 200; ++size) EXPECT_EQ(in_pieces(text, size), whole(text)) << size;
}

TEST(Pieces, AreGivenUpWhereACutWouldChangeTheMeaning) {
  for (const std::string& text :
       {fmt::format(R"({{"a": [{{"name": "outer", "inner": {}}}]}})", list()),
        fmt::format(R"({{"a": {{"inner": {}}}}})", list()), fmt::format(R"({{"a\": [], \"b": {}}})", list())}) {
    ASSERT_TRUE(whole(text));
    EXPECT_FALSE(in_pieces(text, 100)) << text;
  }
}

TEST(Pieces, NeverTakeDamageThatTheWholeWouldNot) {
  const std::string sound = fmt::format(R"({{"a": {}, "b": {}}})", list(R"(, "x": [{"y": 1}])"), list());
  constexpr std::string_view kMarks = R"({}[]",:\ 1)";
  std::mt19937 random(3);
  int taken = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text = sound;
    text.replace(random() % text.size(), random() % 3, random() % 2, kMarks[random() % kMarks.size()]);
    const auto pieces = in_pieces(text, 60 + random() % 100);
    if (!pieces) continue;
    ++taken;
    ASSERT_EQ(pieces, whole(text)) << text;
  }
  EXPECT_GT(taken, 300);
}

}  // namespace
}  // namespace fxfit::json
