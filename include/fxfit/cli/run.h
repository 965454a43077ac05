#pragma once

namespace fxfit {

// The whole program. Returns its exit code.
int run(int argc, const char* const* argv);

}  // namespace fxfit
