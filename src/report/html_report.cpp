#include "fxfit/report/html_report.h"

#include <absl/strings/str_replace.h>

#include "fxfit/core/embedded.h"
#include "fxfit/report/json_report.h"
#include "wording.h"

namespace fxfit {
namespace {

constexpr auto kInline = JsonWriter::Layout::kInline;

void write_timeline(const GraphResult& graph, const Timeline& timeline, JsonWriter& json) {
  const auto write_step = [&](const TimelineStep& step) {
    json.member("node", graph.strings[step.node]);
    json.member("op", graph.strings[step.op]);
    json.member("module", graph.strings[step.module]);
    json.member("subgraph", step.subgraph);
    json.member("live", step.live_bytes.at_least());
    json.member("workspace", step.workspace_bytes.at_least());
    if (!(step.live_bytes + step.workspace_bytes).known()) json.member("unknown", true);
  };
  json.key("steps").objects(timeline.steps, write_step, kInline);
  const auto write_tensor = [&](const TimelineTensor& entry) {
    json.member("name", entry.tensor.name);
    json.member("module", entry.tensor.module);
    json.member("type", describe_tensor_type(entry.tensor));
    json.member("bytes", entry.tensor.bytes);
    json.member("first", entry.first_step);
    json.member("last", entry.last_step);
  };
  json.key("tensors").objects(timeline.tensors, write_tensor, kInline);
}

// What the page shows beyond the JSON report. Only the page's own scripts read it.
void write_extras(const Report& report, Sink& sink) {
  JsonWriter json(sink);
  const Timeline no_timeline;
  json.object([&] {
    json.member("sentence", verdict_sentence(report));
    json.member("warnings", all_warnings(report));
    json.key("timelines").objects(report.graphs, [&](const GraphResult& graph) {
      write_timeline(graph, graph.timeline ? *graph.timeline : no_timeline, json);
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
