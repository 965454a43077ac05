#pragma once

#include <optional>

#include "analysis/plan/trials.h"

namespace fxfit {

// Finds the largest value of one quantity at which a job passes. What it is given must outlive it.
class Maximizer {
 public:
  Maximizer(const Trials& trials, const Job& job, Quantity quantity);

  [[nodiscard]] bool can_change() const {
    return quantity_ == Quantity::kSamples ? job_.settings().calibrates() : bool(symbol_);
  }
  [[nodiscard]] int64_t given() const {
    return symbol_ ? job_.symbols().values[symbol_].value_or(1) : job_.settings().samples;
  }
  [[nodiscard]] Job at(int64_t value) const;
  [[nodiscard]] bool passes_at(int64_t value) const;
  // Empty if it passes at none.
  [[nodiscard]] std::optional<int64_t> largest(int64_t limit) const;

 private:
  [[nodiscard]] std::optional<int64_t> largest_start(int64_t limit) const;

  const Trials& trials_;
  const Job& job_;
  Quantity quantity_;
  SymbolId symbol_;  // None for the samples.
};

}  // namespace fxfit
