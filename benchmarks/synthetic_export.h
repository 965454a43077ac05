#pragma once

#include <string>

namespace fxfit::benchmarks {

// The JSON of a torch.export program: gated MLP blocks of seeded widths, with seeded skips and long stack traces.
std::string synthetic_export(int layers);

}  // namespace fxfit::benchmarks
