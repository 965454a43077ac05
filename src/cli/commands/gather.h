#pragma once

#include <vector>

#include "cli/commands/check_file.h"
#include "cli/io/log.h"

namespace fxfit {

// One report, not yet judged, that accounts for every file and option. Throws Error if nothing was found, or if a
// --shape or --dim fits nothing that was.
Report gather(const std::vector<InputFile>& files, std::vector<FileResult> results, const Options& options,
              const Log& log);

}  // namespace fxfit
