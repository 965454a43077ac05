#include "fxfit/report/junit_report.h"

#include <absl/strings/str_replace.h>

#include <array>
#include <span>

#include "fxfit/core/text.h"
#include "report/ci/junit_cases.h"

namespace fxfit {
namespace {

using junit::Outcome;
using junit::Suite;
using junit::TestCase;

// printable() leaves no character that XML forbids.
std::string escape(std::string_view text) {
  return absl::StrReplaceAll(printable(text), {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string count_attributes(std::span<const Suite> suites) {
  std::array<int64_t, 3> counts{};
  for (const Suite& suite : suites) {
    for (const TestCase& test : suite.cases) ++counts[static_cast<size_t>(test.outcome)];
  }
  const auto [passed, failed, skipped] = counts;
  return fmt::format(R"(tests="{}" failures="{}" errors="0" skipped="{}")", passed + failed + skipped, failed, skipped);
}

void write_case(const TestCase& test, Sink& sink) {
  sink.print(R"(    <testcase classname="{}" name="{}">)", escape(test.classname), escape(test.name));
  const std::string message = escape(test.message);
  switch (test.outcome) {
    case Outcome::kPassed: sink.print("<system-out>{}</system-out>", message); break;
    case Outcome::kFailed: sink.print(R"(<failure message="{0}">{0}</failure>)", message); break;
    case Outcome::kSkipped: sink.print(R"(<skipped message="{}"/>)", message); break;
  }
  sink.write("</testcase>\n");
}

}  // namespace

void write_junit_report(const Report& report, Sink& sink) {
  const std::vector<Suite> suites = junit::suites_of(report);
  sink.write("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
  sink.print("<testsuites name=\"fxfit\" {}>\n", count_attributes(suites));
  for (const Suite& suite : suites) {
    sink.print("  <testsuite name=\"{}\" {}>\n", escape(suite.name), count_attributes({&suite, 1}));
    for (const TestCase& test : suite.cases) write_case(test, sink);
    sink.write("  </testsuite>\n");
  }
  sink.write("</testsuites>\n");
  sink.flush();
}

}  // namespace fxfit
