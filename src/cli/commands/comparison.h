#pragma once

#include <optional>
#include <string>

#include "cli/options/options.h"
#include "fxfit/analysis/diff.h"
#include "fxfit/report/report.h"

namespace fxfit {

// Throws Error, with the path.
StoredReport load_stored_report(const std::string& path);

// --baseline and --max-growth. It reads them when it is made, so that a mistake shows before any work is done.
class Baseline {
 public:
  explicit Baseline(const Options& options);

  // Adds the changes and their gate to a report that has been judged. Does nothing without --baseline.
  void compare(Report& report) const;

 private:
  std::optional<GrowthLimit> limit_;
  std::optional<StoredReport> stored_;
};

}  // namespace fxfit
