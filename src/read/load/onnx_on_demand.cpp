// Takes the place of the ONNX reader in the program, and loads it when an input first needs it.

#include <dlfcn.h>

#include <array>

#include "fxfit/core/error.h"
#include "read/onnx/entry_points.h"

namespace fxfit {
namespace {

// An installed program finds it on its search path. One that is not installed knows where it was built.
constexpr std::array kPlaces = {
    "libfxfit_onnx.so",
#ifdef FXFIT_BUILT_ONNX_MODULE
    FXFIT_BUILT_ONNX_MODULE,
#endif
};

const OnnxEntryPoints* load_reader() {
  std::string causes;
  for (const char* path : kPlaces) {
    void* library = dlopen(path, RTLD_NOW);
    void* symbol = library == nullptr ? nullptr : dlsym(library, "fxfit_onnx_entry_points");
    if (symbol != nullptr) return static_cast<const OnnxEntryPoints*>(symbol);
    causes += fmt::format("{}; ", dlerror());
  }
  fail("fxfit's ONNX reader cannot be loaded: {}install fxfit again", causes);
}

const OnnxEntryPoints& loaded_reader() {
  static const OnnxEntryPoints* const entry_points = load_reader();
  return *entry_points;
}

}  // namespace

bool looks_like_onnx(std::string_view bytes) {
  constexpr char kIrVersionTag = 0x08;
  return bytes.starts_with(kIrVersionTag) && loaded_reader().recognizes(bytes);
}

Graph read_onnx(std::string_view bytes) { return loaded_reader().read(bytes); }

}  // namespace fxfit
