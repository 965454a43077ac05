#include "analysis/patterns/module_pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <memory>

#include "analysis/patterns/python_regex.h"
#include "fxfit/core/error.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

std::string pcre_message(int code) {
  std::array<PCRE2_UCHAR, 256> buffer{};
  pcre2_get_error_message(code, buffer.data(), buffer.size());
  return reinterpret_cast<const char*>(buffer.data());
}

// Python's re.match: anchored at the start alone.
class Regex {
 public:
  explicit Regex(std::string_view expression) : expression_(expression) {
    try {
      compile(respell_python_regex(expression));
    } catch (const Error& error) {
      throw error.at(fmt::format("'re:{}'", excerpt(expression)));
    }
    match_.reset(pcre2_match_data_create(1, nullptr));
  }

  bool matches(std::string_view text) {
    const int outcome = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()),
                                    text.size(), 0, 0, match_.get(), nullptr);
    if (outcome >= 0 || outcome == PCRE2_ERROR_NOMATCH) return outcome >= 0;
    fail("'re:{}': matching '{}': {}", excerpt(expression_), excerpt(text), pcre_message(outcome));
  }

 private:
  void compile(const RespelledRegex& regex) {
    const uint32_t options = PCRE2_ANCHORED | PCRE2_MATCH_INVALID_UTF | (regex.is_ascii ? 0 : PCRE2_UCP);
    int problem = 0;
    PCRE2_SIZE offset = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(regex.text.data()), regex.text.size(), options, &problem,
                              &offset, nullptr));
    if (!code_) fail("at character {}: {}", regex.origins[std::min(offset, regex.text.size())], pcre_message(problem));
    pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);  // Experts have tens of thousands of names.
  }

  std::string_view expression_;
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code_{nullptr, pcre2_code_free};
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match_{nullptr, pcre2_match_data_free};
};

}  // namespace

ModuleSet match_modules(const Graph& graph, std::string_view pattern) {
  constexpr std::string_view kRegexPrefix = "re:";
  ModuleSet matched(graph.modules.size());
  if (pattern.starts_with(kRegexPrefix)) {
    Regex regex(pattern.substr(kRegexPrefix.size()));
    for (ModuleId id : graph.modules.ids()) matched[id] = regex.matches(graph.path_of(id));
    return matched;
  }
  const auto is_named = [&](StringId class_name) {
    const std::string_view name = graph.strings[class_name];
    return name == pattern || (name == "LinearBase" && pattern == "Linear");  // vLLM's linear layers.
  };
  for (ModuleId id : graph.modules.ids()) {
    const std::span<const StringId> classes = graph.classes_of(id);
    matched[id] = std::any_of(classes.begin(), classes.end(), is_named) || graph.path_of(id) == pattern;
  }
  return matched;
}

}  // namespace fxfit
