#include "analysis/calibration/pipeline/oneshot.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "analysis/calibration/fields/tables.h"
#include "analysis/calibration/methods/methods.h"
#include "analysis/calibration/pipeline/sequential.h"
#include "analysis/calibration/quantization/saving.h"
#include "analysis/calibration/tensors/modules.h"

namespace fxfit {
namespace {

// `trace_subgraphs` runs wrapped functions on the real weights, which leaves a batch of embeddings in the process
// until the garbage collector runs. That is a matter of chance. Some recorded runs still had it at the end of the
// first subgraph, though none of those with only two batches.
Bytes traced_embeddings(const SizedModel& sized, std::span<const NodeId> first_subgraph) {
  const Graph& graph = sized.graph;
  for (NodeId id : first_subgraph) {
    const Node& node = graph.main.nodes[id];
    if (!graph.name_of(node.op).starts_with("aten.embedding.") || node.results.empty()) continue;
    return sized.sizes.storage_bytes(graph.values[graph.main.results_of(node).front()].type);
  }
  return {};
}

// `linearize_moe` copies fused experts out of the checkpoint, which stays mapped. Some families load as Linears at
// once.
Bytes copied_experts(const Model& model) {
  static const std::vector<TableRow> direct = table_rows("linear-experts.tsv");
  Bytes bytes;
  for (const SplitBlock& block : model.split_blocks()) {
    const auto is_its_class = [&](const TableRow& row) {
      return block.class_name && row.front() == model.graph().strings[block.class_name];
    };
    if (std::ranges::none_of(direct, is_its_class)) bytes += block.bytes;
  }
  return bytes;
}

// Takes a recipe's modifiers through their pipelines.
class Oneshot {
 public:
  Oneshot(SizedModel& sized, const Route& route, std::vector<Stage>& stages, const Recipe& recipe,
          const Settings& settings, RunLog& log)
      : sized_(sized),
        route_(route),
        listed_(stages),
        recipe_(recipe),
        settings_(settings),
        release_(release_for(recipe, settings)),
        log_(log),
        session_(sized, route, settings, log_, release_) {}

  void run() {
    log_.begin_pass({});
    for (MissingFeature& feature : missing_features(recipe_, release_))
      session_.unmodelled.emplace_back(std::move(feature));
    for (const RecipeValue& entry : recipe_.modifiers) initialize(entry);
    if (settings_.pipeline == PipelineKind::kIndependent) {
      for (const Entry& entry : entries_) run_pass({&entry, 1}, entry.modifier->needs_data());
    } else {
      run_pass(entries_, settings_.pipeline != PipelineKind::kDataFree);
    }
    finish();
  }

 private:
  struct Entry {
    const Method* method;
    std::unique_ptr<Modifier> modifier;
  };

  void initialize(const RecipeValue& entry) {
    const Method* method = find_method(entry.key);
    if (method == nullptr) {
      UnknownModifier unknown{entry.key};
      for (const Method& known : methods()) unknown.known.emplace_back(known.class_name);
      session_.unmodelled.emplace_back(std::move(unknown));
      return;
    }
    if (!method->is_measured) log_.outcome().findings.emplace_back(UnvalidatedModifier{entry.key});
    session_.modifier_name = entry.key;
    entries_.push_back({method, method->make(entry)});
    entries_.back().modifier->initialize(session_);
    session_.loader().settle();
  }

  void run_pass(std::span<const Entry> entries, bool has_data) {
    std::vector<Modifier*> modifiers;
    std::string names;
    for (const Entry& entry : entries) {
      modifiers.push_back(entry.modifier.get());
      names += (names.empty() ? "" : ", ") + std::string(entry.method->class_name);
    }
    session_.modifier_name = names;
    log_.begin_pass(names);
    if (has_data) trace();
    for (const Entry& entry : entries) start(entry);

    if (has_data) {
      const bool propagates =
          settings_.pipeline != PipelineKind::kBasic && std::ranges::all_of(modifiers, &Modifier::allows_propagation);
      touch_head(session_);
      SequentialPass pass(session_, sized_, route_, stages_, modifiers, propagates);
      pass.run(std::move(traced_));
      end(modifiers);
    } else {  // `DataFreePipeline`
      log_.begin(std::nullopt, Phase::kSolving);
      for (Modifier* modifier : modifiers) modifier->end_subgraph(session_, session_.modules());
      end(modifiers);
    }
  }

  // `trace_subgraphs`, and the loading of the modules that belong to none.
  void trace() {
    touch_head(session_);
    if (!stages_.empty()) return;
    if (listed_.empty()) listed_ = list_stages(sized_, route_);
    stages_ = listed_;
    if (!stages_.empty() && session_.batch_count() > 2) {
      const Bytes embeddings = traced_embeddings(sized_, stages_.front().positions.of(route_.order.nodes));
      traced_ = session_.on_host(embeddings, Purpose::kCache);
    }
    if (!release_.stages_weights) return;
    session_.loader().load(modules_outside(sized_.model, route_.order));
    session_.loader().keep();
  }

  void start(const Entry& entry) {
    Modifier& modifier = *entry.modifier;
    modifier.start(session_);
    session_.loader().settle();
    if (modifier.has_lasting_hooks()) session_.lasting_hooks.push_back(&modifier);
    if (entry.method->operators.empty()) return;
    const int64_t hooked = std::ranges::count_if(session_.modules(), [&](ModuleId id) { return modifier.hooks(id); });
    for (std::string_view op : entry.method->operators)
      log_.outcome().library_calls.push_back({std::string(op), std::max<int64_t>(hooked, 1)});
  }

  void end(std::span<Modifier* const> modifiers) {
    log_.begin(std::nullopt, Phase::kFinishing);
    for (Modifier* modifier : modifiers) modifier->end(session_);
    session_.loader().settle();
  }

  // Those that every modifier that has an `ignore` leaves alone do no harm.
  [[nodiscard]] std::vector<std::string> unsplit_experts() const {
    std::vector<std::string> paths;
    for (ModuleId module : sized_.model.unsplit_experts()) {
      const auto matches = [&](const RecipeValue& pattern) {
        return std::ranges::count(sized_.model.match(pattern.text), module) > 0;
      };
      int lists = 0;
      int ignoring = 0;
      for (const RecipeValue& entry : recipe_.modifiers) {
        const auto ignore = std::ranges::find(entry.items, "ignore", &RecipeValue::key);
        if (ignore == entry.items.end()) continue;
        ++lists;
        ignoring += std::ranges::any_of(ignore->items, matches) ? 1 : 0;
      }
      if (lists == 0 || ignoring < lists) paths.emplace_back(module ? sized_.graph.path_of(module) : "the root module");
    }
    return paths;
  }

  void finish() {
    Findings& unmodelled = session_.unmodelled;
    if (auto paths = unsplit_experts(); !paths.empty()) unmodelled.emplace_back(UnsplitExperts{std::move(paths)});
    if (!stages_.empty() && !batch_input(sized_.graph)) unmodelled.emplace_back(NoBatchInput());
    RunOutcome& outcome = log_.outcome();
    outcome.is_whole_job = unmodelled.empty() && (stages_.empty() || batch_size(sized_.graph, sized_.sizes));
    outcome.findings.insert(outcome.findings.end(), unmodelled.begin(), unmodelled.end());
    RunResult& run = outcome.run;
    run.runs_subgraphs = !stages_.empty();
    if (settings_.weights == WeightHome::kHost) run.host.model = sized_.weights.resident;
    if (settings_.weights == WeightHome::kDisk) run.disk_bytes = session_.loader().stored_bytes();
    if (settings_.weights == WeightHome::kHost) run.host.loading = copied_experts(sized_.model);

    log_.begin_saving();
    const bool was_staged = release_.stages_weights && !stages_.empty();
    run.host.saving =
        host_bytes_for_saving(session_, {sized_.weights.resident, session_.loader().stored_bytes(), !was_staged});
    compress_for_saving(session_);
  }

  SizedModel& sized_;
  const Route& route_;
  std::vector<Stage>& listed_;
  const Recipe& recipe_;
  const Settings& settings_;
  const Release& release_;
  RunLog& log_;
  ModelSession session_;
  std::span<const Stage> stages_;  // Empty until a pass has data.
  Buffer traced_;
  std::vector<Entry> entries_;
};

// A graph under a recipe.
class OneshotSource final : public GraphSource {
 public:
  OneshotSource(SizedModel& sized, const Route& route, std::vector<Stage>& stages, const Recipe& recipe,
                const Settings& settings)
      : GraphSource(sized, route), stages_(stages), recipe_(recipe), settings_(settings) {}

  void play(RunLog& log) override { Oneshot(sized(), route(), stages_, recipe_, settings_, log).run(); }

 private:
  std::vector<Stage>& stages_;
  const Recipe& recipe_;
  const Settings& settings_;
};

}  // namespace

RunOutcome run_oneshot(SizedModel& sized, const Route& route, std::vector<Stage>& stages, const Recipe& recipe,
                       const Settings& settings, RunDetail detail) {
  try {
    OneshotSource source(sized, route, stages, recipe, settings);
    return run_source(source, settings, detail);
  } catch (const Error& error) {
    if (recipe.path.empty()) throw;
    throw error.at(recipe.path);
  }
}

}  // namespace fxfit
