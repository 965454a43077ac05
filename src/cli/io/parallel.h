#pragma once

#include <cstddef>
#include <functional>

namespace fxfit {

// Runs work(0) to work(count - 1) on up to `jobs` threads. If any throw, the exception of the lowest index is thrown
// again, so that the outcome is the same for any number of jobs. A long run can show a count on standard error.
void run_in_parallel(size_t count, size_t jobs, bool show_progress, const std::function<void(size_t)>& work);

}  // namespace fxfit
