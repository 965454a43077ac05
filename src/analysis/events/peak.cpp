#include "analysis/events/peak.h"

namespace fxfit {

void PeakSink::allocate(BlockId /*id*/, const Block& block) {
  Ledger& ledger = ledgers_[static_cast<size_t>(block.place)];
  const Bytes bytes = block.total();
  ledger.now.by_purpose[static_cast<size_t>(block.purpose)].add(bytes);
  ledger.now.all.add(bytes);
  // An unknown size adds nothing that is certain, but belongs to the worst moment if it comes with it.
  const int64_t rise = ledger.now.all.total().at_least() - ledger.peak.at_least();
  if (rise > 0 || (rise == 0 && !bytes.known() && ledger.worst.mark.step == mark_.step)) {
    ledger.now.mark = mark_;
    ledger.worst = ledger.now;
  }
  ledger.peak = larger(ledger.peak, ledger.now.all.total());
  if (block.purpose == Purpose::kWorkspace) return;
  ledger.without_workspace.add(bytes);
  ledger.peak_without_workspace = larger(ledger.peak_without_workspace, ledger.without_workspace.total());
}

void PeakSink::free(BlockId /*id*/, const Block& block) {
  Ledger& ledger = ledgers_[static_cast<size_t>(block.place)];
  const Bytes bytes = block.total();
  ledger.now.by_purpose[static_cast<size_t>(block.purpose)].remove(bytes);
  ledger.now.all.remove(bytes);
  if (block.purpose != Purpose::kWorkspace) ledger.without_workspace.remove(bytes);
}

void PeakSink::restart() {
  for (Ledger& ledger : ledgers_) {
    ledger.now.mark = mark_;
    ledger.worst = ledger.now;
    ledger.peak = ledger.now.all.total();
    ledger.peak_without_workspace = ledger.without_workspace.total();
  }
}

}  // namespace fxfit
