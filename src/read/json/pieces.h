#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <string_view>

#include "read/json/json.h"

// Reading a large object whose members are long lists, a piece at a time. An index of the whole text is nearly as large
// as the text, and filling it costs more than parsing does.
namespace fxfit::json {

// Calls visit(key, value) for each member of the root, and for a list again with each further stretch of it. Strings
// last until the visit ends. Lists are cut where json.dumps starts an element with "name".
// False if the text is small, laid out otherwise, or wrong in any way: drop what was visited, and read it whole.
bool try_each_field_in_pieces(std::string_view text, absl::FunctionRef<void(std::string_view, Value&)> visit,
                              size_t piece_bytes = size_t{128} << 10);

}  // namespace fxfit::json
