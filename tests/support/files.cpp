#include "support/files.h"

#include <fstream>
#include <iterator>
#include <stdexcept>

namespace fxfit::test {

std::string source_path(std::string_view relative) { return FXFIT_SOURCE_DIR "/" + std::string(relative); }

std::string source_file(std::string_view relative) {
  std::ifstream file(source_path(relative), std::ios::binary);
  if (!file) throw std::runtime_error("cannot open " + source_path(relative));
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace fxfit::test
