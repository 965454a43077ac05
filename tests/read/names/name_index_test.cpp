#include "read/names/name_index.h"

#include <gtest/gtest.h>

#include "fxfit/model/graph.h"

namespace fxfit {
namespace {

TEST(NameIndex, ARepeatedNameKeepsItsFirstId) {
  StringPool pool;
  NameIndex<ValueId> index(pool);
  const StringId nameless;
  for (size_t id = 0; id < 100; id += 2) {
    EXPECT_EQ(index.add(nameless, ValueId(id)), ValueId(0));
    EXPECT_EQ(index.add(pool.add("x"), ValueId(id + 1)), ValueId(1));
  }
  EXPECT_EQ(index.find("x"), ValueId(1));
}

}  // namespace
}  // namespace fxfit
