#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/strings/string_view.h>

#include <functional>
#include <string>
#include <string_view>

namespace fxfit {

// Debian's Abseil has a string_view of its own, and hashes the standard one through the slower std::hash.
struct TextHash {
  using is_transparent = void;
  size_t operator()(std::string_view text) const { return absl::Hash<absl::string_view>()({text.data(), text.size()}); }
};

// Owns its keys, and is searched with views.
template <class T>
using TextMap = absl::flat_hash_map<std::string, T, TextHash, std::equal_to<>>;

// Its keys are views of text that outlives it.
template <class T>
using ViewMap = absl::flat_hash_map<std::string_view, T, TextHash, std::equal_to<>>;

}  // namespace fxfit
