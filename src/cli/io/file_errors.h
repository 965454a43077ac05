#pragma once

#include <new>
#include <string>

#include "fxfit/core/error.h"
#include "fxfit/report/statement.h"

namespace fxfit {

// Runs the action, putting the file's name before any error.
template <class Action>
void with_file_named(const std::string& path, Action&& action) {
  const std::string name = path == "-" ? "standard input" : path;
  try {
    std::forward<Action>(action)();
  } catch (const Error& error) {
    throw worded(error).at(name);
  } catch (const std::bad_alloc&) {
    fail("{}: there is not enough memory to read it", name);
  }
}

}  // namespace fxfit
