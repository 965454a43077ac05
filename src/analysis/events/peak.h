#pragma once

#include <array>

#include "analysis/events/events.h"

namespace fxfit {

// What one place holds at one moment.
struct Holdings {
  std::array<RunningBytes, spellings(Purpose()).size()> by_purpose;
  RunningBytes all;
  Mark mark;

  Bytes operator[](Purpose purpose) const { return by_purpose[static_cast<size_t>(purpose)].total(); }
};

// Keeps the first moment at which each place held the most.
class PeakSink final : public EventSink {
 public:
  void allocate(BlockId id, const Block& block) override;
  void free(BlockId id, const Block& block) override;
  void mark(const Mark& mark) override { mark_ = mark; }

  // Forgets the peaks, and keeps what is held.
  void restart();

  [[nodiscard]] const Holdings& now(Place place) const { return of(place).now; }
  [[nodiscard]] const Holdings& worst(Place place) const { return of(place).worst; }
  // Unknown if any moment was, though the worst one may not be.
  [[nodiscard]] Bytes peak(Place place) const { return of(place).peak; }
  [[nodiscard]] Bytes peak_without_workspace(Place place) const { return of(place).peak_without_workspace; }

 private:
  struct Ledger {
    Holdings now;
    Holdings worst;
    RunningBytes without_workspace;
    Bytes peak;
    Bytes peak_without_workspace;
  };
  [[nodiscard]] const Ledger& of(Place place) const { return ledgers_[static_cast<size_t>(place)]; }

  std::array<Ledger, 2> ledgers_;
  Mark mark_;
};

}  // namespace fxfit
