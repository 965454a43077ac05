#pragma once

#include <algorithm>
#include <cstdint>

namespace fxfit {

// The last value up to `limit` that passes and whose successor does not, given that `passing` does. It steps outwards
// from `guess` by doubling, and then halves, so a close guess makes it quick.
template <class Test>
int64_t last_passing(int64_t passing, int64_t limit, int64_t guess, Test&& passes) {
  int64_t failing = limit + 1;
  int64_t probe = std::max(std::min(guess, limit), passing + 1);
  for (int64_t step = 1; passing + 1 < failing; step *= 2) {
    const bool went_up = passes(probe);
    (went_up ? passing : failing) = probe;
    step = std::min(step, std::max<int64_t>((failing - passing) / 2, 1));
    probe = went_up ? passing + step : failing - step;
  }
  return passing;
}

}  // namespace fxfit
