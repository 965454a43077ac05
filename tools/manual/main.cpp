#include <exception>
#include <fstream>
#include <iostream>

#include "manual.h"

namespace {

void write_file(const char* name, const std::string& text) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(name);
  file << text;
  file.close();
}

}  // namespace

// Writes into the current folder.
int main() {
  using namespace fxfit::manual;
  try {
    const Manual manual = describe_program();
    write_file("fxfit.1", man_page(manual));
    write_file("fxfit.bash", bash_completion(manual));
    write_file("_fxfit", zsh_completion(manual));
    write_file("fxfit.fish", fish_completion(manual));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "cannot write the man page and completions: " << error.what() << '\n';
    return 1;
  }
}
