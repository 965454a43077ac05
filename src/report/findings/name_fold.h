#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fxfit {

// The name with each number taken out, which is the same for "layers.3.mlp" and "layers.10.mlp".
std::string name_stem(std::string_view name);

// Spells many names in a few words: "layers.{0..29}.mlp".
class NameFold {
 public:
  void add(std::string_view name);
  // Of the names that share the first one's stem, with a count of the others.
  [[nodiscard]] std::string text() const;

 private:
  std::string stem_;
  std::vector<std::vector<int64_t>> numbers_;  // For each place in the stem.
  int64_t alike_ = 0;
  int64_t others_ = 0;
};

}  // namespace fxfit
