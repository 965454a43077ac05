#include "exercise.h"
#include "fxfit/read/load.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fxfit;
  return test::fuzz(data, size, [](PaddedText text) {
    for (const Graph& graph : load(text).graphs) test::exercise(graph);
  });
}
