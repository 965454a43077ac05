#pragma once

#include <string>

#include "fxfit/core/error.h"

namespace fxfit::test {

// The message of the Error that the action throws.
template <class Action>
std::string error_from(Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace fxfit::test
