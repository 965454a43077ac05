#include "exercise.h"
#include "read/inductor/kernel_json.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fxfit;
  return test::fuzz(data, size, [](PaddedText text) { test::exercise(read_kernel_json(text)); });
}
