#pragma once

namespace fxfit {

// How a program's flat inputs and outputs nest in the user's call.
struct CallSignature {};

}  // namespace fxfit
