#include "report/json/graph_json.h"

#include <algorithm>
#include <numeric>

#include "fxfit/model/graph.h"
#include "report/findings/figures.h"
#include "report/json/need_json.h"

namespace fxfit {
namespace {

std::string_view format_name(GraphFormat format) {
  return format == GraphFormat::kExport ? "export" : format == GraphFormat::kOnnx ? "onnx" : "fx";
}

// Writes one of the report's `graphs`.
class GraphWriter {
 public:
  GraphWriter(const GraphResult& graph, const Settings& settings, Abridgement most, JsonWriter& json)
      : graph_(graph), settings_(settings), most_(most), json_(json) {}

  void write_members() {
    json_.member("path", graph_.path);
    json_.member_or_null("program", graph_.part);
    json_.member("format", format_name(graph_.format));
    write_sizes();
    figure("weight_bytes", graph_.weight_bytes);
    figure("unread_weight_bytes", graph_.unread_weight_bytes);
    figure("peak_activation_bytes", graph_.peak_activation_bytes);
    figure("peak_with_workspace_bytes", graph_.peak_with_workspace_bytes);
    write_statement_members(graph_, json_);
    json_.key("run").object([&] { write_run(graph_.run); });
    const WholeModelResult& whole = graph_.whole_model;
    json_.key("whole_model").object([&] { write_device_need(whole.device, whole.fits, whole.peak.get()); });
    json_.key("signature").object([&] {
      json_.member("inputs", graph_.signature.inputs);
      json_.member("outputs", graph_.signature.outputs);
    });
    json_.key("schemas").object([&] { write_schemas(); });
    json_.key("partition").object([&] { write_partition(); });
  }

  void write_optimal_cuts_member() {
    json_.key("optimal_cuts");
    graph_.optimal_cuts ? json_.object([&] { write_optimal_cuts(*graph_.optimal_cuts); }) : json_.value(nullptr);
  }

 private:
  void figure(std::string_view name, Bytes bytes) { write_figure(name, bytes, json_); }

  void write_run(const RunResult& run) {
    json_.member("reserved_without_mask_bytes", run.reserved_without_mask);
    json_.member("runs_subgraphs", run.runs_subgraphs);
    json_.member("phase", spelling(run.worst.phase));
    figure("disk_bytes", run.disk_bytes);
    json_.member_or_null("llm_compressor_version", followed_release());
    const auto write_before_saving = [&] {
      figure("device_bytes", run.before_saving->allocated);
      figure("reserved_bytes", run.before_saving->reserved);
    };
    json_.key("before_saving");
    run.before_saving ? json_.object(write_before_saving, kInline) : json_.value(nullptr);
    write_run_members(graph_, settings_, most_, json_);
  }

  [[nodiscard]] std::string_view followed_release() const {
    for (const Finding& finding : graph_.findings) {
      if (const auto* release = finding_as<FollowedRelease>(finding)) return release->version;
    }
    return {};
  }

  void names(std::string_view key, Range list) {
    const auto write_name = [&](Copy<StringId> name) {
      name.number == 0 ? json_.value(graph_.strings[name.id]) : json_.value(name_of(graph_.strings, name));
    };
    json_.key(key).array(graph_.names(list), write_name, kInline);
  }

  void write_sizes() {
    json_.key("shapes").object([&] {
      for (const InputShape& shape : graph_.shapes) json_.member(shape.name, shape.sizes);
    });
    json_.key("dims").object([&] {
      for (const SymbolSize& dim : graph_.dims) json_.member(dim.name, dim.size);
    });
  }

  void write_schemas() {
    json_.member("calls", graph_.schemas.calls);
    json_.member("unique", graph_.schemas.entries.size());
    const auto write_entry = [&](const SchemaEntry& entry) {
      json_.member("op", entry.op);
      json_.member("count", entry.count);
      json_.member_or_null("label", entry.label);
      json_.member("arguments", entry.arguments);
    };
    json_.key("entries").objects(graph_.schemas.entries, write_entry, kInline);
  }

  void write_partition() {
    json_.member("patterns", graph_.patterns);
    json_.member("default_target", graph_.default_target);
    const std::vector<bool> has_peak = subgraphs_with_peaks();
    size_t index = 0;
    json_.key("subgraphs").objects(graph_.subgraphs, [&](const SubgraphResult& subgraph) {
      json_.member("index", index);
      write_subgraph(subgraph, has_peak[index++] ? subgraph.peak.get() : nullptr);
    });
    write_optimal_cuts_member();
  }

  // An abridged report keeps the peaks of the largest.
  [[nodiscard]] std::vector<bool> subgraphs_with_peaks() const {
    const std::vector<SubgraphResult>& subgraphs = graph_.subgraphs;
    std::vector<bool> has_peak(subgraphs.size(), true);
    if (!most_ || subgraphs.size() <= *most_) return has_peak;
    std::vector<size_t> order(subgraphs.size());
    std::iota(order.begin(), order.end(), size_t{0});
    std::ranges::stable_sort(order, std::greater(),
                             [&](size_t index) { return subgraphs[index].device.total().at_least(); });
    for (size_t index : std::span(order).subspan(*most_)) has_peak[index] = false;
    return has_peak;
  }

  void write_subgraph(const SubgraphResult& subgraph, const Peak* peak) {
    names("targets", subgraph.targets);
    if (!most_) {
      names("nodes", subgraph.nodes);
      names("inputs", subgraph.inputs);
      names("outputs", subgraph.outputs);
      names("consumed", subgraph.consumed);
    }
    figure("weight_bytes", subgraph.device.weights);
    figure("peak_activation_bytes", subgraph.peak_activation_bytes);
    write_device_need(subgraph.device, subgraph.fits, peak);
    figure("statistics_bytes", subgraph.statistics_bytes);
    figure("host_cache_bytes", subgraph.host_cache_bytes);
    figure("host_bytes", subgraph.host_bytes);
    json_.member("host_fits", subgraph.host_fits);
  }

  void write_device_need(const DeviceSplit& split, std::optional<bool> fits, const Peak* peak) {
    figure("device_bytes", split.total());
    json_.member("fits", fits);
    json_.member("headroom_bytes", headroom(split.total(), fits, settings_));
    json_.key("device_split").object([&] { write_split(split); }, kInline);
    json_.key("peak");
    peak != nullptr ? json_.object([&] { write_peak(*peak); }) : json_.value(nullptr);
  }

  void write_split(const DeviceSplit& split) {
    figure("weight_bytes", split.weights);
    figure("statistics_bytes", split.statistics);
    figure("activation_bytes", split.activations);
    figure("solver_bytes", split.solver);
    json_.member("phase", spelling(split.phase));
    json_.member_or_null("linear", graph_.strings[split.linear]);
  }

  void write_peak(const Peak& peak) {
    json_.member("node", peak.node);
    json_.member("op", peak.op);
    json_.member_or_null("module", peak.module);
    figure("live_bytes", peak.live_bytes);
    figure("workspace_bytes", peak.workspace_bytes);
    write_tensors(peak.largest, peak.live_bytes, json_);
  }

  void write_optimal_cuts(const OptimalCuts& cuts) {
    const auto write_piece = [&](const OptimalSubgraph& subgraph) {
      json_.member("target_count", subgraph.target_count);
      json_.member_or_null("first_target", graph_.strings[subgraph.first_target]);
      json_.member_or_null("last_target", graph_.strings[subgraph.last_target]);
      figure("device_bytes", subgraph.device_bytes);
    };
    json_.key("subgraphs").objects(cuts.subgraphs, write_piece, kInline);
    figure("crossing_bytes", cuts.crossing_bytes);
    json_.member("even_subgraphs", cuts.even_subgraphs);
    figure("even_crossing_bytes", cuts.even_crossing_bytes);
  }

  const GraphResult& graph_;
  const Settings& settings_;
  Abridgement most_;
  JsonWriter& json_;
};

}  // namespace

void write_graph_members(const GraphResult& graph, const Settings& settings, Abridgement most, JsonWriter& json) {
  GraphWriter(graph, settings, most, json).write_members();
}

void write_optimal_cuts_member(const GraphResult& graph, const Settings& settings, JsonWriter& json) {
  GraphWriter(graph, settings, std::nullopt, json).write_optimal_cuts_member();
}

}  // namespace fxfit
