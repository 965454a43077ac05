#include "exercise.h"
#include "read/wrapper/inductor_output.h"

// Kernels and wrappers, alone or in a log.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fxfit;
  return test::fuzz(data, size, [](PaddedText text) {
    const Contents found = read_inductor_output(text.view(), "a.py");
    test::exercise(found.kernels, found.programs);
  });
}
