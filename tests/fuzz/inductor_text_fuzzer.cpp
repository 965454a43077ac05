#include "exercise.h"
#include "read/inductor/inductor_text.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fxfit;
  return test::fuzz(data, size, [](PaddedText text) { test::exercise(read_inductor_text(text.view())); });
}
