#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace fxfit {

// Finds each newer item's older self, in rounds of ever looser keys. The items must outlive it.
template <class Item>
class Pairing {
 public:
  using Items = std::vector<const Item*>;

  // Where items share a key, the largest pairs with the largest, so that their order does not matter.
  template <class SizeOf>
  Pairing(const std::vector<Item>& older, const std::vector<Item>& newer, SizeOf size_of)
      : older_(largest_first(older, size_of)), newer_(largest_first(newer, size_of)) {}

  template <class KeyOf>
  void pair_by(KeyOf key_of) {
    std::map<std::string, Items> waiting;  // The largest last.
    for (auto item = older_.rbegin(); item != older_.rend(); ++item) waiting[key_of(**item)].push_back(*item);
    Items paired;
    std::erase_if(newer_, [&](const Item* item) {
      const auto found = waiting.find(key_of(*item));
      if (found == waiting.end() || found->second.empty()) return false;
      pairs_.emplace(item, found->second.back());
      paired.push_back(found->second.back());
      found->second.pop_back();
      return true;
    });
    std::ranges::sort(paired);
    std::erase_if(older_, [&](const Item* item) { return std::ranges::binary_search(paired, item); });
  }

  // Null if it has none.
  [[nodiscard]] const Item* older_self(const Item& newer) const {
    const auto found = pairs_.find(&newer);
    return found == pairs_.end() ? nullptr : found->second;
  }
  [[nodiscard]] const Items& unpaired_older() const { return older_; }

 private:
  template <class SizeOf>
  static Items largest_first(const std::vector<Item>& items, SizeOf size_of) {
    Items sorted;
    sorted.reserve(items.size());
    for (const Item& item : items) sorted.push_back(&item);
    std::ranges::stable_sort(sorted, std::greater(), [&](const Item* item) { return size_of(*item).at_least(); });
    return sorted;
  }

  Items older_;
  Items newer_;
  std::map<const Item*, const Item*> pairs_;
};

}  // namespace fxfit
