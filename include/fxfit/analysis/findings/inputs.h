#pragma once

#include <string>
#include <variant>

// What there is to say of a run's inputs as a whole.
namespace fxfit {

// A file in a folder that could not be looked into, and so may hold what should have been judged.
struct SkippedUnread {
  std::string path;
  std::string reason;  // As its reader gave it.
};

using InputFinding = std::variant<SkippedUnread>;

}  // namespace fxfit
