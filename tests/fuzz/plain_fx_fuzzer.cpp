#include "exercise.h"
#include "read/fx/plain_fx.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fxfit;
  return test::fuzz(data, size, [](PaddedText text) { test::exercise(read_plain_fx(text)); });
}
