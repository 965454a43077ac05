#include "analysis/operators/family_rules.h"

#include <algorithm>

namespace fxfit {
namespace {

bool matches(std::string_view name, std::string_view listed) {
  if (listed.starts_with('*')) return name.ends_with(listed.substr(1));
  return listed.ends_with('*') ? name.starts_with(listed.substr(0, listed.size() - 1)) : name == listed;
}

}  // namespace

bool is_listed(std::string_view name, std::string_view names) {
  for (size_t start = 0; start < names.size();) {
    const size_t end = std::min(names.find(' ', start), names.size());
    if (matches(name, names.substr(start, end - start))) return true;
    start = end + 1;
  }
  return false;
}

}  // namespace fxfit
