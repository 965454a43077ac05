#pragma once

#include <string>
#include <string_view>

namespace fxfit::test {

// For a path from the root of the checkout, such as "tests/fixtures/tied.pt2".
std::string source_path(std::string_view relative);
std::string source_file(std::string_view relative);

}  // namespace fxfit::test
