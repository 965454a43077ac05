#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "fxfit/core/id.h"
#include "fxfit/core/string_pool.h"

namespace fxfit {

using ValueId = Id<struct ValueTag>;
using BodyId = Id<struct BodyTag>;

enum class ArgumentKind : uint8_t {
  kNone,
  kBool,
  kInteger,
  kReal,
  kText,
  kConstant,  // An object known by its text: "torch.float32", "torch.contiguous_format", "cpu", a repr.
  kValue,
  kBody,
  kList,  // This kind and those below hold the entries that follow them.
  kDict,
  kSlice,
};

// Old exports do not record how an argument was passed.
enum class Passing : uint8_t { kUnrecorded, kPositional, kKeyword };

// One entry of a node's arguments. Nested arguments lie flat in prefix order, so a walk over them is a plain loop.
// Names and texts are interned: within a graph, equal ids mean equal strings.
struct Argument {
  ArgumentKind kind = ArgumentKind::kNone;
  Passing passing = Passing::kUnrecorded;
  StringId name = {};  // The parameter's name where the file gives it, or the key within a dict.
  int64_t payload = 0;

  static Argument of_bool(bool value) { return {.kind = ArgumentKind::kBool, .payload = value ? 1 : 0}; }
  static Argument of_integer(int64_t value) { return {.kind = ArgumentKind::kInteger, .payload = value}; }
  static Argument of_real(double value) {
    return {.kind = ArgumentKind::kReal, .payload = std::bit_cast<int64_t>(value)};
  }
  static Argument of_text(StringId text) { return {.kind = ArgumentKind::kText, .payload = text.index}; }
  static Argument of_constant(StringId text) { return {.kind = ArgumentKind::kConstant, .payload = text.index}; }
  static Argument of_value(ValueId value) { return {.kind = ArgumentKind::kValue, .payload = value.index}; }
  static Argument of_body(BodyId body) { return {.kind = ArgumentKind::kBody, .payload = body.index}; }

  [[nodiscard]] bool boolean() const { return payload != 0; }
  [[nodiscard]] int64_t integer() const { return payload; }
  [[nodiscard]] double real() const { return std::bit_cast<double>(payload); }
  [[nodiscard]] StringId text() const { return StringId(static_cast<size_t>(payload)); }
  [[nodiscard]] ValueId value() const { return ValueId(static_cast<size_t>(payload)); }
  [[nodiscard]] BodyId body() const { return BodyId(static_cast<size_t>(payload)); }

  [[nodiscard]] bool is_container() const { return kind >= ArgumentKind::kList; }
  // This entry and all that it holds, at any depth.
  [[nodiscard]] size_t extent() const { return is_container() ? static_cast<size_t>(payload) + 1 : 1; }
  [[nodiscard]] std::span<const Argument> contents() const { return {this + 1, extent() - 1}; }
};

// Visits each value that the arguments read, in order and with repeats.
template <class Visit>
void for_each_value(std::span<const Argument> arguments, Visit&& visit) {
  for (const Argument& argument : arguments) {
    if (argument.kind == ArgumentKind::kValue) visit(argument.value());
  }
}

// Visits the outermost arguments alone.
template <class Visit>
void for_each_outermost(std::span<const Argument> arguments, Visit&& visit) {
  for (size_t at = 0; at < arguments.size(); at += arguments[at].extent()) visit(arguments[at]);
}

}  // namespace fxfit
