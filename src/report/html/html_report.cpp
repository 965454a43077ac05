#include "fxfit/report/html_report.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_replace.h>

#include <deque>

#include "fxfit/core/embedded.h"
#include "fxfit/report/json_report.h"
#include "report/findings/wording.h"

namespace fxfit {
namespace {

// What the page shows beyond the JSON report. Only the page's own scripts read it.
void write_extras(const Report& report, Sink& sink) {
  JsonWriter json(sink);
  json.object([&] {
    json.member("sentence", verdict_sentence(report));
    json.member("warnings", all_warnings(report));
    json.key("timelines").objects(report.graphs, [&](const GraphResult&) {
      for (const char* key : {"steps", "tensors", "texts"}) json.member(key, std::vector<int64_t>());
    });
  });
  json.finish();
}

void write_part(std::string_view name, const Report& report, Sink& sink) {
  if (name != "report" && name != "extras") return sink.write(embedded_file(name));
  // Only a "<" can end a script element, and JSON has them only in strings.
  Sink script([&](std::string_view chunk) { sink.write(absl::StrReplaceAll(std::string(chunk), {{"<", "\\u003c"}})); });
  name == "report" ? write_json_report(report, script) : write_extras(report, script);
}

}  // namespace

// The template names each part between double braces.
void write_html_report(const Report& report, Sink& sink) {
  std::string_view rest = embedded_file("page.html");
  for (size_t open = 0; (open = rest.find("{{")) != std::string_view::npos;) {
    const size_t close = rest.find("}}", open);
    sink.write(rest.substr(0, open));
    write_part(rest.substr(open + 2, close - open - 2), report, sink);
    rest.remove_prefix(close + 2);
  }
  sink.write(rest);
  sink.flush();
}

}  // namespace fxfit
