#pragma once

#include <string>

#include "analysis/attention/attention_shape.h"

namespace fxfit {

// "B2 Hq32 Hkv8 Q2048 K2048 D128 W512 C", with "?" for an unknown size.
std::string attention_label(const AttentionShape& shape);

}  // namespace fxfit
