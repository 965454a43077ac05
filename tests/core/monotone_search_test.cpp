#include "fxfit/core/monotone_search.h"

#include <gtest/gtest.h>

#include <random>

namespace fxfit::test {
namespace {

TEST(MonotoneSearchProperty, FindsTheEdgeFromAnyGuessWithoutLeavingItsRange) {
  std::mt19937 random(1);
  const auto between = [&](int64_t low, int64_t high) { return std::uniform_int_distribution(low, high)(random); };
  for (int trial = 0; trial < 500; ++trial) {
    const int64_t limit = between(0, 1000);
    const int64_t edge = between(0, 1200);
    int probes = 0;
    const auto passes = [&](int64_t value) {
      EXPECT_TRUE(0 < value && value <= limit && ++probes <= 22) << value;
      return value <= edge;
    };
    EXPECT_EQ(last_passing(0, limit, between(-5, 2000), passes), std::min(edge, limit));
  }
}

}  // namespace
}  // namespace fxfit::test
