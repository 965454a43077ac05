#include "exercise.h"
#include "read/onnx/onnx.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fxfit;
  return test::fuzz(data, size, [](PaddedText text) { test::exercise(read_onnx(text.view())); });
}
