#include "report/findings/subjects/subjects.h"

#include "fxfit/core/checked.h"
#include "fxfit/core/text.h"

namespace fxfit {

std::string list_names(std::span<const std::string> names) {
  return list_some(std::vector<std::string_view>(names.begin(), names.end()));
}

std::string suggest(std::string_view typed, std::span<const std::string> candidates) {
  return did_you_mean(typed, std::vector<std::string_view>(candidates.begin(), candidates.end()));
}

std::string size_rounded_up(int64_t bytes) {
  for (const auto& [name, unit] : {std::pair("TiB", 1LL << 40), {"GiB", 1LL << 30}, {"MiB", 1LL << 20}}) {
    if (bytes < unit) continue;
    const int64_t hundredths = bytes / unit * 100 + ceil_div(bytes % unit * 100, unit);
    return fmt::format("{}.{:02} {}", hundredths / 100, hundredths % 100, name);
  }
  return fmt::format("{} B", bytes);
}

Statement state_unmodelled(std::span<const std::string> operators) {
  return {Severity::kCaveat,
          fmt::format("fxfit has no model of {}, and counts only what {}; leave room with --reserve",
                      list_names(operators), operators.size() == 1 ? "it returns" : "they return"),
          operators.size() == 1 ? excerpt(operators.front()) + " is unmodelled"
                                : fmt::format("{} operators are unmodelled", operators.size())};
}

Statement word(const Finding& finding) {
  return std::visit([](const auto& subject) { return word_subject(subject); }, finding);
}

Error worded(const Error& error) {
  const auto* refusal = dynamic_cast<const Refusal*>(&error);
  return refusal != nullptr ? Error(word(refusal->finding()).text) : error;
}

}  // namespace fxfit
