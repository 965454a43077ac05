#include "exercise.h"
#include "fxfit/read/plain_fx.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fxfit;
  return test::fuzz(data, size, [](PaddedText text) { test::exercise(read_plain_fx(text)); });
}
