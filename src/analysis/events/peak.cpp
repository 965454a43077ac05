#include "analysis/events/peak.h"

namespace fxfit {

void PeakSink::allocate(BlockId /*id*/, const Block& block) {
  Ledger& ledger = ledgers_[static_cast<size_t>(block.place)];
  const Bytes bytes = block.total();
  // An unknown size adds nothing that is certain, but belongs to the worst moment if it comes with it.
  const int64_t rise = ledger.now.all.at_least() - ledger.peak.at_least() + bytes.at_least();
  if (rise > 0 || (rise == 0 && !bytes.known() && ledger.now.mark.step == mark_.step)) {
    ledger.now.mark = mark_;
    ledger.is_worst = true;
  } else {
    ledger.move_on();
  }
  ledger.now.all.add(bytes);
  ledger.now.by_purpose[static_cast<size_t>(block.purpose)].add(bytes);
  ledger.peak.raise_to(ledger.now.all);
  ledger.peak_of_activations.raise_to(ledger.activations());
}

void PeakSink::free(BlockId /*id*/, const Block& block) {
  Ledger& ledger = ledgers_[static_cast<size_t>(block.place)];
  const Bytes bytes = block.total();
  ledger.move_on();
  ledger.now.by_purpose[static_cast<size_t>(block.purpose)].remove(bytes);
  ledger.now.all.remove(bytes);
}

void PeakSink::restart() {
  for (Ledger& ledger : ledgers_) {
    ledger.now.mark = mark_;
    ledger.is_worst = true;
    ledger.peak = ledger.now.all;
    ledger.peak_of_activations = ledger.activations();
  }
}

}  // namespace fxfit
