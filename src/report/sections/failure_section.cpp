#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "fxfit/core/units.h"
#include "report/findings/name_fold.h"
#include "report/findings/wording.h"
#include "report/sections/sections.h"

namespace fxfit {
namespace {

struct LikeFailures {
  const Failure* first;
  int64_t count = 0;
};

// Failures are alike if their subjects differ only in numbers.
std::vector<LikeFailures> fold_failures(const std::vector<Failure>& failures) {
  std::vector<LikeFailures> groups;
  absl::flat_hash_map<std::string, size_t> group_of;
  for (const Failure& failure : failures) {
    if (failure.check == Check::kKernel || failure.check == Check::kGrowth) continue;
    const auto [found, is_new] = group_of.try_emplace(name_stem(failure.subject), groups.size());
    if (is_new) groups.push_back({&failure});
    ++groups[found->second].count;
  }
  return groups;
}

}  // namespace

void describe_failures(const Report& report, const Room& room, Document& document) {
  const std::vector<LikeFailures> groups = fold_failures(report.failures);
  if (groups.empty()) return;
  document.heading("Failures", "");
  const size_t shown = std::min(groups.size(), room.failures);
  for (const auto& [first, count] : std::span(groups).first(shown)) {
    const std::string others = count == 1 ? "" : fmt::format(", and {} more like it", format_count(count - 1));
    document.entry(shorten(first->subject, room.path_width) + others,
                   report.graphs.size() > 1 ? shorten(first->path, room.name_width) : "",
                   shorten(first->message, room.message_width));
  }
  int64_t hidden = 0;
  for (const LikeFailures& group : std::span(groups).subspan(shown)) hidden += group.count;
  if (hidden > 0) document.remark(fmt::format("and {}; --json lists them all", format_count(hidden, "more failure")));
}

void describe_warnings(const std::vector<std::string>& warnings, const Room& room, Document& document) {
  if (warnings.empty()) return;
  document.heading("Warnings", "");
  describe_each("warning", warnings, Tone::kWarning, room, document);
}

}  // namespace fxfit
