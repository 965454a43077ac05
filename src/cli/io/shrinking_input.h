#pragma once

namespace fxfit {

// From now on, a file that is cut short while it is mapped ends the program with an error that names it, and not with
// SIGBUS. A parser cannot go on once its text is gone, and no output is open until all inputs have been read.
void exit_if_an_input_shrinks();

}  // namespace fxfit
