#pragma once

#include <simdjson.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "fxfit/core/error.h"
#include "fxfit/read/padded_text.h"

// Reading JSON in one pass, with no tree. What a visitor leaves unread is skipped. Strings are views that last as long
// as the Document, and point into the input itself unless they hold an escape.
namespace fxfit::json {

using Value = simdjson::ondemand::value;
using Object = simdjson::ondemand::object;

inline constexpr std::string_view kWhitespace = " \t\r\n";

// "line 3, column 14".
std::string place_in(std::string_view text, size_t offset);

// Throws Error. A value of the wrong type is reported as "expected <expected>".
[[noreturn]] void fail_with(simdjson::error_code code, std::string_view expected);

// In place: copying what was only just stored, field by field, stalls the processor on every key.
template <class T>
[[gnu::always_inline]] inline T& check(simdjson::simdjson_result<T>& result, std::string_view expected) {
  if (result.error() != simdjson::SUCCESS) fail_with(result.error(), expected);
  return result.value_unsafe();
}

template <class T>
[[gnu::always_inline]] inline T take(simdjson::simdjson_result<T>&& result, std::string_view expected) {
  if (result.error() != simdjson::SUCCESS) fail_with(result.error(), expected);
  return std::move(result).value_unsafe();
}

// The string that starts here, after its opening quote, unless it holds an escape. Looks at eight bytes a time.
inline std::optional<std::string_view> unescaped_run(const char* start) {
  static_assert(std::endian::native == std::endian::little);
  constexpr uint64_t kOnes = 0x0101010101010101;
  const auto bytes_equal = [](uint64_t word, char character) {
    const uint64_t difference = word ^ (kOnes * static_cast<uint8_t>(character));
    return (difference - kOnes) & ~difference & (kOnes << 7);
  };
  for (size_t length = 0;; length += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, start + length, sizeof word);
    if (const uint64_t stops = bytes_equal(word, '"') | bytes_equal(word, '\\'); stops != 0) {
      length += static_cast<size_t>(std::countr_zero(stops)) / 8;
      return start[length] == '"' ? std::optional(std::string_view(start, length)) : std::nullopt;
    }
  }
}

// '{', '[', '"', or the start of a literal.
inline char first_character(Value& value) { return *value.raw_json_token().data(); }

// A number or a literal, as it is written.
inline std::string_view token_of(Value& value) {
  const std::string_view token = value.raw_json_token();
  return token.substr(0, token.find_last_not_of(kWhitespace) + 1);
}

inline bool is_null(Value& value) {
  return first_character(value) == 'n' && value.raw_json_token().starts_with("null");
}

// Any string. It is kept out of line, so that the usual case below is small enough to go inline.
std::string_view escaped_string(Value& value);

[[gnu::always_inline]] inline std::string_view string(Value& value) {
  const char* start = value.raw_json_token().data();
  if (*start == '"') {
    if (const auto run = unescaped_run(start + 1)) return *run;
  }
  return escaped_string(value);
}

inline int64_t integer(Value& value) { return take(value.get_int64(), "a whole number within 64 bits"); }

inline bool boolean(Value& value) { return take(value.get_bool(), "true or false"); }

// Also NaN, Infinity and -Infinity, bare as Python writes them or as strings.
double real(Value& value);

// Empty for a number that has a fraction or an exponent or does not fit, and for any other value, which stays unread.
std::optional<int64_t> try_integer(Value& value);

// The digits of a whole number of any size.
std::string_view integer_text(Value& value);
bool is_integer_text(std::string_view token);

inline Object object(Value& value) { return take(value.get_object(), "an object"); }

// Calls visit(std::string_view key, Value&) for each member.
template <class Visit>
void for_each_field(Object& members, Visit&& visit) {
  for (auto result : members) {
    simdjson::ondemand::field& field = check(result, "a key");
    const auto run = unescaped_run(field.key().raw());
    const std::string_view key = run ? *run : take(field.unescaped_key(), "a key");
    visit(key, field.value());
  }
}

template <class Visit>
void for_each_field(Value& value, Visit&& visit) {
  Object members = object(value);
  for_each_field(members, std::forward<Visit>(visit));
}

// Calls visit(Value&) for the member with this key, if there is one.
template <class Visit>
void with_field(Value& value, std::string_view wanted, Visit&& visit) {
  for_each_field(value, [&](std::string_view key, Value& member) {
    if (key == wanted) visit(member);
  });
}

// Calls visit(Value&) for each element.
template <class Visit>
void for_each_element(Value& value, Visit&& visit) {
  simdjson::ondemand::array elements = take(value.get_array(), "an array");
  for (auto result : elements) visit(check(result, "a value"));
}

// One JSON object or array. Errors, the visitor's too, get the line and column at which reading stopped.
class Document {
 public:
  Document() = default;  // It has no text until one is loaded.
  // `first_line` is for a text that is part of a file.
  explicit Document(PaddedText text, size_t first_line = 1) { load(text, first_line); }

  // Moves on to another text and keeps the buffers, which ends the life of the earlier strings.
  void load(PaddedText text, size_t first_line = 1);

  // Calls visit(Value&) with the root, which it must walk to the end. May be called again, even after an error.
  template <class Visit>
  void read(Visit&& visit) {
    Value root = start();
    try {
      visit(root);
    } catch (const Error& error) {
      fail_here(error);
    }
    finish();
  }

  // What read_member(Value&) gives for a member of the root, or nothing if it is absent or the text is broken.
  template <class Read>
  std::optional<int64_t> peek(std::string_view key, Read&& read_member) {
    std::optional<int64_t> found;
    try {
      read([&](Value& root) { with_field(root, key, [&](Value& member) { found = read_member(member); }); });
    } catch (const Error&) {
      return found;
    }
    return found;
  }

 private:
  void index();
  Value start();
  void finish();
  [[noreturn]] void fail_here(const Error& error);
  [[nodiscard]] std::string place(size_t offset) const;

  std::string_view text_;
  size_t first_line_ = 1;
  bool started_ = false;
  simdjson::ondemand::parser parser_;
  simdjson::ondemand::document document_;
};

}  // namespace fxfit::json
