#include "analysis/calibration/quantization/quantizing_modifier.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "analysis/calibration/quantization/quantize.h"
#include "analysis/calibration/tensors/modules.h"

#include "fxfit/core/text.h"

namespace fxfit {
namespace {

constexpr std::array<std::string_view, 2> kQuantizableClasses = {"Linear", "Embedding"};

bool observes_inputs(const Scheme& scheme) { return scheme.inputs && scheme.inputs->dynamic != Dynamic::kYes; }
bool observes_outputs(const Scheme& scheme) { return scheme.outputs && scheme.outputs->dynamic == Dynamic::kNo; }
bool searches(const QuantizationArgs& args) { return args.observer.kind != ObserverArgs::Kind::kMinMax; }

// `match_targets`: a module's own name wins over an expression, and that over a class.
IdVector<ModuleId, const Scheme*> choose_schemes(Session& session, const QuantizationConfig& config) {
  enum Match : uint8_t { kByName, kByExpression, kByClass, kNone };
  std::map<std::string_view, const Scheme*> by_target;
  for (const Scheme& scheme : config.groups) {
    for (const std::string_view target : scheme.targets) by_target[target] = &scheme;
  }
  const Graph& graph = session.graph();
  const ModuleSet ignored = match_any(session, config.ignore);
  IdVector<ModuleId, const Scheme*> schemes(graph.modules.size());
  IdVector<ModuleId, Match> best(graph.modules.size(), kNone);
  for (const auto& [target, scheme] : by_target) {
    for (const ModuleId module : session.match(target)) {
      const Match match = target.starts_with("re:")         ? kByExpression
                          : target == graph.path_of(module) ? kByName
                                                            : kByClass;
      if (ignored[module] || match >= best[module]) continue;
      best[module] = match;
      schemes[module] = scheme;
    }
  }
  return schemes;
}

// `initialize_qparams`.
void add_qparams(const std::optional<Matrix>& observed, const std::optional<QuantizationArgs>& args,
                 std::vector<Bytes>& parameters) {
  if (!args || args->dynamic == Dynamic::kYes) return;
  if (args->has_global_scale()) parameters.emplace_back(kFloat);
  if (args->dynamic == Dynamic::kLocal) return;
  const Bytes count = observed ? Bytes(args->scale_count(*observed)) : Bytes::unknown();
  parameters.push_back(count * (observed ? std::max(observed->width, kHalf) : kHalf));
  parameters.push_back(count * args->zero_point_width());
}

// `initialize_module_for_quantization`.
std::vector<Bytes> qparams_of(Session& session, ModuleId module, const Scheme& scheme) {
  const std::optional<Matrix> weight = weight_matrix(session, module);
  const Matrix sizes = weight.value_or(Matrix());
  std::vector<Bytes> parameters;
  add_qparams(Matrix{1, sizes.columns, sizes.width}, scheme.inputs, parameters);
  add_qparams(weight, scheme.weights, parameters);
  add_qparams(Matrix{1, sizes.rows, sizes.width}, scheme.outputs, parameters);
  return parameters;
}

// `validate_group_size_divisibility`.
void check_group_sizes(Session& session, std::span<const ModuleId> modules) {
  for (const ModuleId module : modules) {
    const QuantizationArgs* args = weight_args(session, module);
    const ModuleWeight* weight = args != nullptr && args->is_grouped() ? session.weight_of(module) : nullptr;
    if (weight == nullptr || weight->columns.value_or(0) % args->group_size == 0) continue;
    return session.refuse(
        IndivisibleGroups{std::string(session.graph().path_of(module)), *weight->columns, args->group_size});
  }
}

// Upstream would quantize nothing and say little, which is never what was meant.
void require_matches(Session& session, const QuantizationConfig& config, const RecipeValue& modifier) {
  std::vector<std::string_view> targets;
  for (const Scheme& scheme : config.groups)
    targets.insert(targets.end(), scheme.targets.begin(), scheme.targets.end());
  const auto matches = [&](std::string_view target) { return !session.match(target).empty(); };
  if (!config.is_given || config.kv_cache || targets.empty() || std::ranges::any_of(targets, matches)) return;
  fail_at(modifier, fmt::format("its target '{}' matches no module of this graph", excerpt(targets.front())));
}

// An activation's rows all share their scales.
Matrix one_row(const Matrix& matrix) { return {1, matrix.columns, matrix.width}; }

}  // namespace

QuantizingModifier::QuantizingModifier(const RecipeValue& entry)
    : fields_(entry), config_(read_quantization_config(fields_)) {}

// Queries, keys and values are observed through views, and a range is a number for each head. So a scheme for attention
// or its cache takes no memory of note, unless its observer searches.
void QuantizingModifier::initialize(Session& session) {
  if (config_.kv_cache && searches(*config_.kv_cache)) fields_.refuse("kv_cache_scheme");
  const IdVector<ModuleId, const Scheme*> schemes = choose_schemes(session, config_);
  const ModuleSet quantizable = match_any(session, kQuantizableClasses);
  // Experts come by the thousand, and the copies of one share their ModuleWeight.
  absl::flat_hash_map<std::pair<const ModuleWeight*, const Scheme*>, std::vector<Bytes>> qparams;
  std::vector<ModuleId> distinct;
  for (const ModuleId module : session.modules()) {
    const Scheme* scheme = schemes[module];
    if (scheme == nullptr) continue;
    if (quantizable[module]) {
      targeted_.push_back(module);
      const Scheme*& own = session.scheme_of(module);
      if (config_.is_given) own = scheme;
      const auto [entry, is_new] = qparams.try_emplace({session.weight_of(module), own});
      if (is_new) distinct.push_back(module);
      if (is_new && config_.is_given) entry->second = qparams_of(session, module, *scheme);
      for (const Bytes bytes : entry->second) session.add_parameter(module, bytes);
    } else if (observes_inputs(*scheme) && searches(*scheme->inputs) && class_contains(session, module, "Attention")) {
      fields_.refuse(fields_.has("config_groups") ? "config_groups" : "scheme");
    }
  }
  fields_.report_unread(session);
  if (!config_.bypasses_divisibility) check_group_sizes(session, distinct);
  require_matches(session, config_, fields_.map());
}

// `_set_requires_calibration_data`.
bool QuantizingModifier::needs_data() const {
  return config_.kv_cache || std::ranges::any_of(config_.groups, [](const Scheme& scheme) {
           return observes_inputs(scheme) || observes_outputs(scheme) ||
                  (scheme.weights && scheme.weights->observer.kind == ObserverArgs::Kind::kImportance);
         });
}

// `start_calibration`.
void QuantizingModifier::start(Session& session) {
  hooked_.assign(session.graph().modules.size(), false);
  ModuleSet targeted(hooked_.size());
  for (const ModuleId module : targeted_) targeted[module] = true;
  if (holds_embeddings(session, targeted)) untie_word_embeddings(session);
  weights_.attach(session, targeted_);
  for (const ModuleId module : targeted_) {
    const Scheme* scheme = session.scheme_of(module);
    hooked_[module] =
        scheme != nullptr && (observes_inputs(*scheme) || observes_outputs(*scheme) || weights_.collects(module));
  }
}

bool QuantizingModifier::hooks(ModuleId module) const { return hooked_[module]; }

// `calibrate_input_hook`.
void QuantizingModifier::before_call(Session& session, const HookedCall& call) {
  if (!hooked_[call.module]) return;
  session.mark(Phase::kCollecting, call.module);
  const std::optional<Matrix> matrix = first_matrix(session, call.inputs);
  if (!matrix) return;
  const Tensor input(session, *matrix);
  if (weights_.collects(call.module)) WeightObservers::collect(input, matrix->columns);
  const Scheme& scheme = *session.scheme_of(call.module);
  if (!observes_inputs(scheme)) return;
  activations_[call.module].inputs =
      find_extremes(input, scheme.inputs->scale_count(one_row(*matrix)), *scheme.inputs, false);
}

// `calibrate_output_hook`.
void QuantizingModifier::after_call(Session& session, const HookedCall& call) {
  if (!hooked_[call.module] || !observes_outputs(*session.scheme_of(call.module))) return;
  session.mark(Phase::kCollecting, call.module);
  const std::optional<Matrix> matrix = first_matrix(session, call.outputs);
  if (!matrix) return;
  const QuantizationArgs& args = *session.scheme_of(call.module)->outputs;
  const Tensor output(session, *matrix);
  activations_[call.module].outputs = find_extremes(output, args.scale_count(one_row(*matrix)), args, false);
  fake_quantize(output, *matrix, stored_qparams(session, one_row(*matrix), args), args);
}

void QuantizingModifier::end(Session& /*session*/) {
  activations_.clear();
  weights_.clear();
}

}  // namespace fxfit
