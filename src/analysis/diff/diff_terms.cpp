#include <cmath>

#include "fxfit/analysis/diff.h"
#include "fxfit/core/error.h"
#include "fxfit/core/text.h"
#include "fxfit/core/units.h"

namespace fxfit {

bool GrowthLimit::is_exceeded(Bytes before, Bytes after) const {
  if (!before.known()) return false;
  if (!after.known()) return true;
  const int64_t growth = after.at_least() - before.at_least();
  if (!percent) return growth > bytes;
  // In millionths of a percent, since no double is exactly 0.3.
  return growth * 1e8L > before.at_least() * std::round(*percent * 1e6L);
}

std::string GrowthLimit::text() const { return percent ? fmt::format("{}%", *percent) : format_size(bytes); }

GrowthLimit parse_growth_limit(std::string_view text) {
  const Error refusal(
      fmt::format("'{}' is not a growth limit; give a percentage such as 5%, or a size such as 512MiB", excerpt(text)));
  GrowthLimit limit;
  try {
    if (!text.ends_with('%')) return {.bytes = parse_size(text)};
    limit.percent = parse_real(text.substr(0, text.find_last_not_of(' ', text.size() - 2) + 1));
  } catch (const Error&) {
    throw Error(refusal);
  }
  if (text.starts_with('-')) throw Error(refusal);
  return limit;
}

std::string Subject::text() const {
  switch (kind) {
    case SubjectKind::kModel: return "whole model";
    case SubjectKind::kSubgraph: return name.empty() ? "first subgraph" : "subgraph " + name;
    case SubjectKind::kKernel: return name.empty() ? "all kernels" : "kernel " + name;
    case SubjectKind::kOperator: break;
  }
  return name;
}

std::string_view figure_phrase(Figure figure) {
  constexpr std::array<std::string_view, 9> kPhrases = {"device need",    "weights",          "activations",
                                                        "with workspace", "largest subgraph", "host cache",
                                                        "host need",      "footprint",        "largest"};
  return kPhrases[static_cast<size_t>(figure)];
}

std::string MemoryChange::growth_text() const {
  const std::optional<int64_t> grown = growth();
  if (!grown) return after.known() ? "now known" : "now unknown";
  std::string size = fmt::format("{}{}", *grown > 0 ? "+" : "", format_size(*grown));
  if (before.at_least() == 0) return size;
  const double percent = 100 * static_cast<double>(*grown) / static_cast<double>(before.at_least());
  return fmt::format("{} ({:+.{}f}%)", size, percent, std::abs(percent) < 100 ? 1 : 0);
}

}  // namespace fxfit
