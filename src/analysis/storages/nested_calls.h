#pragma once

#include "analysis/storages/storages.h"

// What higher-order operators hold beside the graphs that they run.
namespace fxfit {

// The most that a map holds, its results included, if one run of its body takes `body_peak`.
Bytes map_peak(const OperatorCall& call, const Storages& storages, Bytes body_peak, Bytes results);

// Autocast keeps each weight that it has converted until its region ends.
Bytes autocast_cache(const OperatorCall& call);

}  // namespace fxfit
