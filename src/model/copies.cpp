#include "fxfit/model/copies.h"

#include <fmt/format.h>

namespace fxfit {

std::string name_of(const StringPool& strings, Copy<StringId> name) {
  const std::string_view first = strings[name.id];
  if (name.number == 0) return std::string(first);
  const size_t zero = first.rfind(".0.") + 1;
  return fmt::format("{}{}{}", first.substr(0, zero), name.number, first.substr(zero + 1));
}

}  // namespace fxfit
