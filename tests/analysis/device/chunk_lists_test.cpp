#include "analysis/device/chunk_lists.h"

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <set>

#include "analysis/checked_graphs.h"

namespace fxfit::test {
namespace {

using Entry = ChunkLists::Entry;

TEST(ChunkListsProperty, BehaveAsOrderedSets) {
  for (int seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const auto draw = [&](ChunkLists::Index chunk) {
      const int64_t size = int64_t{dice.between(0, 20)} << dice.between(0, 3 * seed);
      return Entry{size, static_cast<uint32_t>(dice.between(0, 5)), chunk, dice.between(0, 3)};
    };
    ChunkLists lists(2);
    std::array<std::set<Entry>, 2> sets;
    std::map<ChunkLists::Index, Entry> listed;
    for (int step = 0; step < 3000; ++step) {
      const auto chunk = static_cast<ChunkLists::Index>(dice.between(1, 400));
      const size_t list = chunk % 2;
      const auto [known, is_new] = listed.try_emplace(chunk, draw(chunk));
      if (is_new) {
        lists.insert(list, known->second);
        sets[list].insert(known->second);
      } else {
        const auto next = sets[list].erase(sets[list].find(known->second));
        ASSERT_EQ(lists.after(list, known->second), next == sets[list].end() ? Entry() : *next);
        lists.erase(list, chunk);
        listed.erase(known);
      }
      const Entry least = draw(0);
      const auto first = sets[list].lower_bound(least);
      ASSERT_EQ(lists.first_from(list, least), first == sets[list].end() ? Entry() : *first);
    }
  }
}

}  // namespace
}  // namespace fxfit::test
