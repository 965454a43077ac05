#include "cli/options/values.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include <optional>
#include <utility>

#include "fxfit/core/error.h"
#include "fxfit/core/text.h"
#include "fxfit/core/units.h"

namespace fxfit {
namespace {

// Each NAME=VALUE. A value may hold commas too, so the next name starts at the last comma before its "=".
std::vector<std::pair<std::string, std::string>> split_bindings(std::string_view text, std::string_view example) {
  std::vector<std::pair<std::string, std::string>> bindings;
  std::string_view rest = text;
  do {
    size_t equals = rest.find('=');
    const size_t next = equals == std::string_view::npos ? equals : rest.find('=', equals + 1);
    size_t end = next == std::string_view::npos ? rest.size() : rest.rfind(',', next);
    if (end == std::string_view::npos || end < equals) {  // The name itself holds an "=".
      equals = rest.rfind('=');
      end = rest.size();
    }
    if (equals == std::string_view::npos || equals == 0 || equals + 1 >= end) {
      fail("'{}' is not of the form {}", excerpt(text), example);
    }
    bindings.emplace_back(trimmed(rest.substr(0, equals)), trimmed(rest.substr(equals + 1, end - equals - 1)));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  } while (!rest.empty());
  return bindings;
}

}  // namespace

bool is_spelled(std::string_view typed, std::string_view name) {
  return absl::EqualsIgnoreCase(absl::StrReplaceAll(std::string(typed), {{"-", ""}, {"_", ""}, {" ", ""}}),
                                std::string(name));
}

int64_t positive(int64_t number) {
  if (number == 0) fail("it must be more than 0");
  return number;
}

double parse_ratio(std::string_view text) {
  const std::optional<double> percent = parse_percentage(text);
  const double ratio = percent ? *percent / 100 : parse_real(trimmed(text));
  if (ratio <= 0 || ratio > 1) fail("{} is not a ratio in (0, 1]", excerpt(text));
  return ratio;
}

GrowthLimit parse_growth_limit(std::string_view text) {
  try {
    const std::optional<double> percent = parse_percentage(text);
    return {.percent = percent, .bytes = percent ? 0 : parse_size(text)};
  } catch (const Error&) {
    fail("'{}' is not a growth limit; give a percentage such as 5%, or a size such as 512MiB", excerpt(text));
  }
}

std::vector<std::string> parse_patterns(std::string_view text) {
  std::vector<std::string> patterns;
  while (!text.empty()) {
    text.remove_prefix(std::min(text.find_first_not_of(", "), text.size()));
    const std::string_view pattern = text.starts_with("re:") ? text : text.substr(0, text.find(','));
    if (!pattern.empty()) patterns.emplace_back(pattern.starts_with("re:") ? pattern : trimmed(pattern));
    text.remove_prefix(pattern.size());
  }
  return patterns;
}

std::vector<int64_t> parse_sizes(std::string_view text) {
  const std::string bare = absl::StrReplaceAll(
      std::string(text), {{"torch.Size", ""}, {"[", ""}, {",]", ""}, {"]", ""}, {"(", ""}, {",)", ""}, {")", ""}});
  const std::string list = absl::StrReplaceAll(bare, {{"x", ","}, {"X", ","}, {"\u00D7", ","}, {"*", ","}});
  if (list.empty() || list.find_first_not_of("0123456789kKM, ") != std::string::npos) {
    fail("'{}' is not a list of sizes such as 8x4096", excerpt(text));
  }
  std::vector<int64_t> sizes;
  for (std::string_view size : split(list, ',')) {
    const std::string_view digits = trimmed(size);
    // Most likely "1x2,048", which would be three sizes.
    if (digits.size() > 1 && digits.starts_with('0') && bare.find(',') != std::string::npos) {
      fail("'{}': in a shape a comma always separates sizes, so write 2048 and not 2,048", excerpt(text));
    }
    sizes.push_back(positive(parse_typed_count(digits)));
  }
  return sizes;
}

std::vector<ShapeBinding> parse_shapes(std::string_view text) {
  std::vector<ShapeBinding> shapes;
  for (auto& [input, sizes] : split_bindings(text, "input_ids=8x4096"))
    shapes.push_back({std::move(input), parse_sizes(sizes)});
  return shapes;
}

std::vector<DimBinding> parse_dims(std::string_view text) {
  std::vector<DimBinding> dims;
  for (auto& [symbol, size] : split_bindings(text, "u0=4096"))
    dims.push_back({std::move(symbol), parse_typed_count(size)});
  return dims;
}

}  // namespace fxfit
