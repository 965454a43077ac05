#include <gmock/gmock.h>

#include "fxfit/report/junit_report.h"
#include "fxfit/report/verdict.h"
#include "report/sample_reports.h"

namespace fxfit::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

std::string junit_of(Report report) {
  judge(report);
  return written_by([&](Sink& sink) { write_junit_report(report, sink); });
}

TEST(Junit, GivesEachFailureToItsSubject) {
  Report report = report_for(kGiB);
  add_subgraph(report, "a", Bytes(1));
  add_subgraph(report, "b", Bytes(2 * kGiB));
  report.settings.host_memory_bytes = kGiB;
  report.graphs[0].run.host = {.model = Bytes(3 * kGiB), .fits = false};
  const std::string xml = junit_of(std::move(report));
  EXPECT_THAT(xml, HasSubstr(R"(name="fxfit" tests="4" failures="3" errors="0" skipped="0")"));
  EXPECT_THAT(xml, HasSubstr(R"x(name="subgraph 1 (b)"><failure message="needs 2.00 GiB)x"));
  EXPECT_THAT(xml, HasSubstr(R"(name="host"><failure message="needs 3.00 GiB)"));
}

TEST(Junit, NumbersCasesThatShareTheirNames) {
  Report report;
  report.settings = {.device = Device{kGiB}, .fail_on_fallback = true};
  const KernelResult grouped{.name = "twin", .path = "output_code.py", .decision = KernelDecision::kGrouped};
  report.kernels = {grouped, fallback("twin"), fallback("twin (2)")};
  EXPECT_THAT(junit_of(std::move(report)),
              ContainsRegex(R"x(twin"><system-out>.*twin \(2\)"><failure.*twin \(2\) \(2\)"><failure)x"));
}

TEST(Junit, FailsEachSubgraphThatOneFailureStandsFor) {
  Report report = report_for(kGiB);
  add_subgraph(report, "a", Bytes::unknown());
  add_subgraph(report, "b", Bytes::unknown());
  EXPECT_THAT(junit_of(std::move(report)), ContainsRegex(R"x(\(a\)"><failure.*\(b\)"><failure)x"));
}

TEST(Junit, SkipsAFallbackThatIsAllowed) {
  Report report;
  report.settings.device = Device{kGiB};
  report.kernels = {fallback("k")};
  EXPECT_THAT(junit_of(std::move(report)), HasSubstr(R"(tests="1" failures="0" errors="0" skipped="1")"));
}

}  // namespace
}  // namespace fxfit::test
