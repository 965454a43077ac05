#include "read/wrapper/inductor_output.h"

#include "read/inductor/inductor_text.h"

namespace fxfit {

InductorOutput read_inductor_output(std::string_view text, const std::string& /*path*/) {
  return {read_inductor_text(text), {}};
}

}  // namespace fxfit
