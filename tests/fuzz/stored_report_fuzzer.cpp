#include "exercise.h"
#include "fxfit/analysis/diff.h"
#include "fxfit/read/stored_report.h"
#include "fxfit/report/diff_report.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fxfit;
  return test::fuzz(data, size, [](PaddedText text) {
    const StoredReport report = read_stored_report(text);
    Sink sink([](std::string_view) {});
    write_diff_text(diff_reports(report, report, GrowthLimit{.percent = 5}), false, sink);
    write_diff_json(diff_reports({}, report, GrowthLimit{.bytes = 1024}), sink);
  });
}
