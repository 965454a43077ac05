#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace fxfit {

// Bad input or usage. Each layer that knows more of the place puts it in front: "file: node: cause".
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  [[nodiscard]] Error at(std::string_view place) const { return Error(fmt::format("{}: {}", place, what())); }
};

// Arithmetic went past 63 bits.
class Overflow : public Error {
 public:
  using Error::Error;
};

// The input is not a kind that fxfit reads, as opposed to a broken one of ours. A folder search skips it.
class ForeignInput : public Error {
 public:
  using Error::Error;
};

template <class Kind = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Kind(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace fxfit
