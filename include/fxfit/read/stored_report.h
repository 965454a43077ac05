#pragma once

#include "fxfit/model/stored_report.h"
#include "fxfit/read/padded_text.h"

namespace fxfit {

// Reads what `fxfit check --json` wrote, and ignores keys that it does not know. Throws Error for any other file.
StoredReport read_stored_report(PaddedText text);

}  // namespace fxfit
