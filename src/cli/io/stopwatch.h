#pragma once

#include <chrono>
#include <utility>

namespace fxfit {

// Times the phases of a run.
class Stopwatch {
 public:
  // Milliseconds since the last lap, or since the start.
  double lap() {
    const Clock::time_point now = Clock::now();
    return std::chrono::duration<double, std::milli>(now - std::exchange(last_, now)).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point last_ = Clock::now();
};

}  // namespace fxfit
