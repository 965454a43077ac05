#include "fxfit/report/junit_report.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "fxfit/core/text.h"
#include "fxfit/core/units.h"
#include "report/findings/shortfall.h"
#include "report/findings/subgraph_rows.h"
#include "report/findings/wording.h"

namespace fxfit {
namespace {

enum class Outcome : uint8_t { kPassed, kFailed, kSkipped };

struct TestCase {
  std::string classname;
  std::string name;
  Outcome outcome = Outcome::kPassed;
  std::string message;
};

struct Suite {
  std::string name;
  std::vector<TestCase> cases;
};

// printable() leaves no character that XML forbids.
std::string escape(std::string_view text) {
  return absl::StrReplaceAll(printable(text), {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

// Each of the verdict's failures fails one case, its subject's if it has one.
class OpenFailures {
 public:
  explicit OpenFailures(const std::vector<Failure>& failures) {
    for (const Failure& failure : failures) open_.emplace(Key(failure.check, failure.item, failure.subgraph), &failure);
  }

  void assign(TestCase& test, Check check, size_t item, size_t subgraph = 0) {
    const auto found = open_.find({check, item, subgraph});
    if (found == open_.end()) return;
    test.outcome = Outcome::kFailed;
    test.message = found->second->message;
    open_.erase(found);
  }

  [[nodiscard]] Suite rest() const {
    Suite suite{"other checks"};
    for (const auto& [key, failure] : open_) {
      suite.cases.push_back({failure->path, failure->subject, Outcome::kFailed, failure->message});
    }
    return suite;
  }

 private:
  using Key = std::tuple<Check, size_t, size_t>;

  std::multimap<Key, const Failure*> open_;
};

TestCase subgraph_case(const GraphResult& graph, size_t index, const Report& report) {
  const Settings& settings = report.settings;
  const SubgraphResult& subgraph = graph.subgraphs[index];
  TestCase test{graph_title(graph), subgraph_subject(graph, index), Outcome::kPassed,
                fmt::format("device need: {}; host need: {}", format_size(subgraph.device.total()),
                            format_size(subgraph.host_bytes))};
  if (misses_a_budget(subgraph, settings)) {
    // One failure can stand for many subgraphs: for all that are unknown, or for the host.
    test.outcome = report.verdict == Verdict::kFail ? Outcome::kFailed : Outcome::kSkipped;
  } else if (!settings.device && !settings.host_memory_bytes) {
    test.outcome = Outcome::kSkipped;
  }
  return test;
}

Suite graph_suite(size_t item, const Report& report, OpenFailures& failures) {
  const GraphResult& graph = report.graphs[item];
  Suite suite{graph_title(graph)};
  for (size_t index = 0; index < graph.subgraphs.size(); ++index) {
    failures.assign(suite.cases.emplace_back(subgraph_case(graph, index, report)), Check::kSubgraph, item, index);
  }
  if (report.settings.residency == Residency::kWhole) {
    suite.cases.push_back({suite.name, "whole model",
                           graph.whole_model.fits == true ? Outcome::kPassed : Outcome::kSkipped,
                           "device need: " + format_size(graph.whole_model.device.total())});
    failures.assign(suite.cases.back(), Check::kWholeModel, item);
  }
  return suite;
}

Suite kernel_suite(const Report& report, OpenFailures& failures) {
  Suite suite{"kernels"};
  for (const KernelResult& kernel : report.kernels) {
    const bool passes = kernel.decision == KernelDecision::kGrouped && report.settings.device;
    suite.cases.push_back({kernel.path, "kernel " + kernel.name, passes ? Outcome::kPassed : Outcome::kSkipped,
                           describe_decision(kernel) + (kernel.message.empty() ? "" : "; " + kernel.message)});
    failures.assign(suite.cases.back(), Check::kKernel, suite.cases.size() - 1);
  }
  return suite;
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
  OpenFailures failures(report.failures);
  std::vector<Suite> suites;
  suites.reserve(report.graphs.size());
  for (size_t item = 0; item < report.graphs.size(); ++item) suites.push_back(graph_suite(item, report, failures));
  suites.push_back(kernel_suite(report, failures));
  suites.push_back(failures.rest());
  if (report.baseline && report.baseline->limit && report.baseline->passes()) {
    suites.back().cases.push_back({"baseline", "growth", Outcome::kPassed, growth_clause(*report.baseline)});
  }
  std::erase_if(suites, [](const Suite& suite) { return suite.cases.empty(); });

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
