#include "fxfit/report/html_report.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_replace.h>

#include <deque>

#include "fxfit/core/embedded.h"
#include "fxfit/report/json_report.h"
#include "report/findings/wording.h"

namespace fxfit {
namespace {

constexpr auto kInline = JsonWriter::Layout::kInline;

// Rows of numbers, in which a text is its index in `texts`: with every expert unrolled there are 100,000 steps.
// timeline.js names the columns.
void write_timeline(const GraphResult& graph, const Timeline& timeline, JsonWriter& json) {
  std::deque<std::string> texts;
  absl::flat_hash_map<std::string_view, int64_t> indices;
  const auto text = [&](std::string_view content) {
    if (!indices.contains(content)) indices.emplace(texts.emplace_back(content), std::ssize(indices));
    return indices.at(content);
  };
  const auto write_row = [&](std::initializer_list<std::optional<int64_t>> row) {
    json.array(row, [&](std::optional<int64_t> number) { json.value(number); });
  };
  const auto write_step = [&](const TimelineStep& step) {
    write_row({text(graph.strings[step.node]), text(graph.strings[step.op]), text(graph.strings[step.module]),
               step.subgraph, step.live_bytes.at_least(), step.workspace_bytes.at_least(),
               step.live_bytes.known() && step.workspace_bytes.known() ? 0 : 1});
  };
  json.key("steps").array(timeline.steps, write_step, kInline);
  const auto write_tensor = [&](const TimelineTensor& entry) {
    const LiveTensor& tensor = entry.tensor;
    write_row({text(tensor.name), text(tensor.module), text(describe_tensor_type(tensor)), tensor.bytes.exact(),
               entry.first_step, entry.last_step});
  };
  json.key("tensors").array(timeline.tensors, write_tensor, kInline);
  json.key("texts").array(
      texts, [&](const std::string& content) { json.value(content); }, kInline);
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
