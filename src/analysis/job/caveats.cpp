#include "analysis/job/caveats.h"

#include <algorithm>

#include "analysis/calibration/methods/methods.h"
#include "fxfit/analysis/symbol_binding.h"

namespace fxfit {
namespace {

// The causes of unknown sizes, by kind.
struct Gaps {
  std::vector<ExprId> dimensions;
  std::vector<std::string> unsized;
  std::vector<std::string> opaque;
};

Gaps find_gaps(const SizedModel& sized) {
  const Graph& graph = sized.graph;
  Gaps gaps;
  const auto add_tensor = [&](TypeId type, Copy<StringId> name) {
    if (sized.sizes.storage_bytes(type).known()) return;
    const size_t before = gaps.dimensions.size();
    if (type) {
      for (auto dimensions : {graph.sizes_of(type), graph.strides_of(type)}) {
        for (ExprId size : dimensions) {
          if (!sized.sizes[size] && graph.expressions[size].op != ExprOp::kOpaque) gaps.dimensions.push_back(size);
        }
      }
    }
    if (gaps.dimensions.size() == before) gaps.unsized.push_back(name_of(graph.strings, name));
  };
  const Storages& storages = sized.memory.storages();
  for (uint32_t serial = 0; serial < storages.serials; ++serial) {
    const auto [id, copy] = storages.find(serial);
    const Value& creator = graph.values[storages.all[id].creator];
    if (!storages.all[id].bytes.known()) add_tensor(creator.type, {creator.name, copy});
  }
  if (!sized.weights.resident.known()) {
    for (const Weight& weight : graph.weights) add_tensor(weight.type, {weight.name, weight.copy});
  }
  for (const Node& node : graph.main.nodes) {
    if (hides_activations(graph, node))
      gaps.opaque.emplace_back(node.call ? graph.path_of(node.call) : graph.strings[node.name]);
  }
  if (!gaps.dimensions.empty() || !gaps.unsized.empty()) return gaps;
  for (NodeId id : graph.main.nodes.ids()) {  // A call whose workspace its rule cannot read.
    const NodeNeed* need = sized.memory.need_of(id);
    if (need != nullptr && !need->workspace.peak_beyond({}).known()) {
      gaps.unsized.emplace_back(graph.strings[graph.main.nodes[id].name]);
    }
  }
  return gaps;
}

void check_short_form(const Model& model, const Settings& settings, Findings& findings) {
  const std::span<const ModuleId> linears = model.match("Linear");
  if (linears.empty() && model.unsplit_experts().empty()) throw Refusal(NoLinearToCalibrate());
  ModuleSet ignored(model.graph().modules.size());
  for (const std::string& pattern : settings.ignore) {
    bool is_idle = pattern != Settings().ignore.front();
    for (ModuleId module : model.match(pattern)) {
      ignored[module] = true;
      is_idle = is_idle && !model.linears()[module] && std::ranges::count(model.unsplit_experts(), module) == 0;
    }
    if (is_idle) findings.emplace_back(IdleIgnorePattern{pattern});
  }
  const auto is_ignored = [&](ModuleId module) { return module && ignored[module]; };
  if (!linears.empty() && std::ranges::all_of(linears, is_ignored) &&
      std::ranges::all_of(model.unsplit_experts(), is_ignored)) {
    throw Refusal(NoLinearToCalibrate{std::string(model.graph().path_of(linears.front()))});
  }
}

}  // namespace

std::vector<std::string> unmodelled_ops(const SizedModel& sized) {
  std::vector<std::string> names;
  for (OperatorId op : sized.graph.operators.ids()) {
    if (sized.memory.is_unmodelled(op)) names.emplace_back(sized.graph.name_of(op));
  }
  std::ranges::sort(names);
  return names;
}

Findings unknown_sizes(const SizedModel& sized, const SymbolValues& symbols) {
  const Graph& graph = sized.graph;
  const Gaps gaps = find_gaps(sized);
  Findings causes;
  std::vector<std::string> unbound;
  for (SymbolId symbol : symbols_in(graph.expressions, gaps.dimensions)) {
    if (!symbols.values[symbol]) unbound.push_back(graph.expressions.symbols[symbol].name);
  }
  if (!unbound.empty()) {
    causes.emplace_back(UnboundSymbols{std::move(unbound), graph.format});
  } else if (!gaps.dimensions.empty()) {
    causes.emplace_back(UnevaluatedSize{graph.format, graph.missing_sizes_advice});
  }
  if (!gaps.opaque.empty()) {
    causes.emplace_back(OpaqueModules{gaps.opaque});
  } else if (!gaps.unsized.empty()) {
    causes.emplace_back(UnsizedValues{gaps.unsized, graph.format, graph.missing_sizes_advice});
  }
  return causes;
}

Findings calibration_caveats(const Job& job) {
  const Settings& settings = job.settings();
  const Graph& graph = job.model().graph();
  Findings findings{FollowedRelease{std::string(job.release().version)}};
  if (!settings.compressor && &job.release() != &kReleases.front()) {
    for (MissingFeature& feature : missing_features(job.recipe(), kReleases.front())) {
      findings.emplace_back(OlderReleaseChosen{std::move(feature)});
    }
  }
  if (!settings.recipe) check_short_form(job.model(), settings, findings);
  if (job.assumes_eager_attention()) findings.emplace_back(EagerAttentionAssumed());
  if (!settings.calibrates_all_experts) findings.emplace_back(RoutingAtWorst());
  if (graph.locals == Locals::kOmitted) findings.emplace_back(LocalsNotRecorded());
  return findings;
}

}  // namespace fxfit
