#pragma once

#include <array>
#include <string_view>

namespace fxfit {

// One rule for several operators of a namespace.
template <class Rule>
struct FamilyRule {
  std::string_view space;  // "aten."
  std::string_view names;  // Between spaces. One that starts or ends with * stands for all that end or start so.
  Rule rule;
};

bool is_listed(std::string_view name, std::string_view names);

// The first rule that names the family, or null.
template <class Rule, size_t kCount>
Rule find_rule(const std::array<FamilyRule<Rule>, kCount>& rules, std::string_view family) {
  for (const FamilyRule<Rule>& entry : rules) {
    if (family.starts_with(entry.space) && is_listed(family.substr(entry.space.size()), entry.names)) return entry.rule;
  }
  return {};
}

}  // namespace fxfit
