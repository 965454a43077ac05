#include "fxfit/core/checked.h"

#include "fxfit/core/error.h"

namespace fxfit {

void fail_overflow() { throw Overflow("a size overflows 64 bits"); }

}  // namespace fxfit
