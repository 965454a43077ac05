#pragma once

#include <span>

#include "analysis/run/run_log.h"

// Running a model on one batch, with no calibration.
namespace fxfit {

// Where a model is cut, and what is live across each place that it could be cut at.
struct Route {
  const RunOrder& order;
  std::span<const Bytes> crossing;
  std::span<const Range> subgraphs;  // Of the order's positions.
};

// Each subgraph in turn, with only its own weights on the device and the other activations on the host.
RunOutcome run_subgraphs(SizedModel& sized, const Route& route, const Settings& settings, RunDetail detail);

// `model(x)` with every weight on the device, as one subgraph.
RunOutcome run_whole(SizedModel& sized, const RunOrder& program, const Settings& settings, RunDetail detail);

}  // namespace fxfit
