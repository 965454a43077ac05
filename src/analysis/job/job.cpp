#include "analysis/job/job.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "analysis/calibration/methods/methods.h"
#include "analysis/calibration/pipeline/oneshot.h"
#include "analysis/device/verdict.h"
#include "analysis/modules/linears.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

// The resident size of Python once it has imported llm-compressor, with PyTorch's build for the CPU.
constexpr Bytes kProcess(int64_t{472} << 20);

// `_resolve_sequential_targets` never cuts inside what compressed-tensors' `is_attention_module` finds.
void add_attention_modules(const Model& model, ModuleSet& targets) {
  constexpr std::array<std::string_view, 7> kProjections = {"k_proj",   "v_proj",  "qkv_proj", "kv_b_proj",
                                                            "q_a_proj", "kv_proj", "q"};
  const Graph& graph = model.graph();
  for (ModuleId module : model.match("Linear")) {
    const ModuleId parent = model.tree().parent(module);
    if (!parent || targets[parent] || graph.classes_of(parent).empty()) continue;
    if (graph.strings[graph.classes_of(parent).back()] == kUntracedClass) continue;
    if (std::ranges::count(kProjections, last_component(graph.path_of(module))) == 0) continue;
    const std::string name = absl::AsciiStrToLower(std::string(graph.strings[graph.classes_of(parent).front()]));
    targets[parent] = name.find("attention") != std::string::npos;
  }
}

std::optional<HiddenExperts> find_hidden_experts(const Model& model, const RunOrder& order) {
  const Graph& graph = model.graph();
  for (const TargetCall& target : order.targets) {
    if (graph.modules[target.module].original) continue;
    if (const ModuleId hider = model.hider_of(target.module)) {
      return HiddenExperts{std::string(graph.path_of(target.module)),
                           std::string(graph.strings[graph.classes_of(hider).front()])};
    }
  }
  return std::nullopt;
}

// A run plays one rank, and no events for the process or for saving on the host. The ranks share the model.
void show_whole_host(Moment& moment, const HostNeed& need, int64_t ranks) {
  BytesByPurpose& held = moment.host;
  if (moment.phase == Phase::kSaving) {
    held = {};
    held.of(Purpose::kWeights) = need.model + need.saving;
  } else if (ranks > 1) {
    const Bytes weights = held.of(Purpose::kWeights);
    for (Bytes& part : held) part = part * ranks;
    held.of(Purpose::kWeights) = weights + excess(weights, need.model) * (ranks - 1);
  }
  held.of(Purpose::kWeights) += need.loading;
  held.of(Purpose::kProcess) = need.process;
}

// Whether a quantized checkpoint would be unpacked, and so take more than its export shows.
bool dequantizes(const Graph& graph, const Settings& settings) {
  if (!graph.is_quantized || settings.calibrates()) return graph.is_quantized;
  if (!settings.device) return graph.least_capability > 0 && settings.backend == Backend::kNpu;
  return graph.least_capability > (settings.backend == Backend::kCuda ? settings.device->compute_capability : 0);
}

void leave_open(RunOutcome& outcome) {
  DeviceNeed& device = outcome.run.device;
  device.allocated += Bytes::unknown();
  device.reserved += Bytes::unknown();
  device.reserved_if_expandable.reset();
  outcome.run.before_saving.reset();
  outcome.run.host.model += Bytes::unknown();
  if (device.fits == true) device.fits.reset();
  for (SubgraphNeed& need : outcome.subgraphs) {
    need.device.weights += Bytes::unknown();
    if (need.fits == true) need.fits.reset();
  }
}

bool same_values(const SymbolValues& first, const SymbolValues& second) {
  return std::ranges::equal(first.values, second.values) && std::ranges::equal(first.is_traced, second.is_traced);
}

}  // namespace

Job::Job(const Model& model, SymbolValues symbols, Settings settings, const Job* like)
    : model_(model), settings_(std::move(settings)), recipe_(recipe_of(settings_)) {
  if (like != nullptr && same_values(like->symbols(), symbols)) {
    sizes_ = like->sizes_;
  } else {
    BoundSizes bound(model.graph(), symbols);
    sizes_ = std::make_shared<const Sizes>(Sizes{std::move(symbols), std::move(bound)});
  }
  const std::tuple causes(settings_.targets, settings_.pipeline, &release());
  if (like != nullptr && like->walk_->causes == causes) walk_ = like->walk_;
  for (const std::shared_ptr<Course>& known : sizes_->recent) {
    if (!walk_ && known->walk->causes == causes) walk_ = known->walk;
  }
  if (walk_) return;
  Walk own = walk(like);
  own.causes = causes;
  walk_ = std::make_shared<const Walk>(std::move(own));
}

Job::Walk Job::walk(const Job* like) const {
  const Graph& graph = model_.graph();
  if (settings_.calibrates() && settings_.pipeline == PipelineKind::kBasic) return {{}, model_.program()};
  const bool selects_alike =
      like != nullptr && like->settings_.targets == settings_.targets && like->settings_.pipeline == settings_.pipeline;
  Walk walk{selects_alike ? like->targets()
                          : select_targets(graph, sizes(), settings_.targets, settings_.calibrates())};
  ModuleSet modules = walk.targets.modules;
  if (settings_.calibrates() && !walk.targets.patterns.empty()) {
    walk.opens_attention = cuts_open_fused_attention(graph, modules);
    if (release().keeps_attention_whole) add_attention_modules(model_, modules);
  }
  walk.order = pipeline_order(graph, modules, settings_.calibrates());
  if (settings_.calibrates()) walk.hidden = find_hidden_experts(model_, walk.order);
  return walk;
}

const Release& Job::release() const { return release_for(recipe_, settings_); }

AttentionForm Job::form() const {
  if (walk_->opens_attention && !release().keeps_attention_whole && !settings_.attention_is_given) {
    return AttentionForm::kEager;
  }
  return settings_.mask == Mask::kNone ? AttentionForm::kUnmasked : AttentionForm::kAsTraced;
}

SizedModel& Job::sized() const { return sized(form(), !release().computes_logits); }

SizedModel& Job::as_traced() const { return sized(AttentionForm::kAsTraced, settings_.calibrates()); }

SizedModel& Job::sized(AttentionForm form, bool disables_head) const {
  KernelChoice kernels = kernel_choice(settings_, form);
  kernels.efficient_attention_groups_heads = !settings_.calibrates() || release().has_torch_2_14;
  for (SizedModel& known : sizes_->models) {
    if (known.memory.kernels() == kernels && known.disables_head == disables_head) return known;
  }
  return sizes_->models.emplace_back(model_, sizes(), kernels, disables_head);
}

Job::Course& Job::course() const {
  if (course_) return *course_;
  constexpr size_t kMostRecent = 4;
  const SizedModel& model = sized();
  const int64_t targets = settings_.targets_per_subgraph;
  for (const std::shared_ptr<Course>& known : sizes_->recent) {
    if (known->walk == walk_ && known->sized == &model && known->targets_per_subgraph == targets)
      return *(course_ = known);
  }
  if (sizes_->recent.size() == kMostRecent) sizes_->recent.pop_front();
  course_ = std::make_shared<Course>(Course{walk_, &model, targets, model.memory.crossing_bytes(order())});
  return *sizes_->recent.emplace_back(course_);
}

RunOutcome Job::run(RunDetail detail) const {
  return settings_.residency == Residency::kWhole ? run_at_once(detail) : run_in_subgraphs(detail);
}

bool Job::passes(const RunResult& run) const {
  return (!settings_.device || run.device.fits == true) && (!settings_.host_memory_bytes || run.host.fits == true);
}

RunOutcome Job::run_in_subgraphs(RunDetail detail) const {
  return run_along(cuts().positions(), course().stages, detail);
}

RunOutcome Job::run_in_subgraphs(std::span<const Range> subgraphs, RunDetail detail) const {
  std::vector<Stage> stages;
  return run_along(subgraphs, stages, detail);
}

RunOutcome Job::run_along(std::span<const Range> subgraphs, std::vector<Stage>& stages, RunDetail detail) const {
  const Route route{order(), crossing(), subgraphs};
  return judged(settings_.calibrates() ? run_oneshot(sized(), route, stages, recipe(), settings_, detail)
                                       : run_subgraphs(sized(), route, settings_, detail));
}

RunOutcome Job::run_at_once(RunDetail detail) const {
  const RunOrder& program = model_.program();
  RunOutcome outcome;
  if (settings_.calibrates()) {
    Settings basic = settings_;
    basic.pipeline = PipelineKind::kBasic;
    basic.weights = WeightHome::kDevice;
    const Range all = program.all();
    std::vector<Stage> stages;
    outcome = run_oneshot(sized(), {program, sized().memory.crossing_bytes(program), {&all, 1}}, stages, recipe(),
                          basic, detail);
  } else {
    outcome = run_whole(sized(), program, settings_, detail);
  }
  RunResult& run = outcome.run;
  run.runs_subgraphs = false;
  run.worst.subgraph.reset();
  for (Moment& moment : run.timeline) moment.subgraph.reset();
  if (settings_.weights == WeightHome::kHost) {  // The model is read into the host's memory before it is moved.
    run.host.model = sized().weights.resident;
    run.worst.host.of(Purpose::kWeights) += run.host.model;
    for (Moment& moment : run.timeline) moment.host.of(Purpose::kWeights) += run.host.model;
  }
  return judged(std::move(outcome));
}

RunOutcome Job::judged(RunOutcome outcome) const {
  if (dequantizes(model_.graph(), settings_)) {
    leave_open(outcome);
    outcome.findings.emplace_back(Dequantized{settings_.calibrates(), model_.graph().least_capability});
  }
  if (walk_->hidden && outcome.run.runs_subgraphs) {
    leave_open(outcome);
    outcome.findings.emplace_back(*walk_->hidden);
  }
  HostNeed& host = outcome.run.host;
  host.growth = host.growth * settings_.ranks;
  if (settings_.calibrates()) host.process = kProcess * settings_.ranks;
  judge_host(host, settings_);
  show_whole_host(outcome.run.worst, host, settings_.ranks);
  for (Moment& moment : outcome.run.timeline) show_whole_host(moment, host, settings_.ranks);
  return outcome;
}

}  // namespace fxfit
