#include "analysis/calibration/calibration.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <initializer_list>

#include "fxfit/analysis/module_pattern.h"
#include "fxfit/core/error.h"
#include "fxfit/core/text.h"

namespace fxfit {
namespace {

// Statistics and the solver's copies of a weight are float32.
constexpr int64_t kFloatBytes = 4;
// GPTQ's buffers for one block of 128 columns.
constexpr int64_t kBlockBytesPerOutput = 2048;

Bytes product(std::initializer_list<std::optional<int64_t>> factors) {
  Bytes bytes(1);
  for (const std::optional<int64_t>& factor : factors) {
    if (!factor) return Bytes::unknown();
    bytes = bytes * *factor;
  }
  return bytes;
}

Bytes hessian_bytes(const Linear& linear) { return product({kFloatBytes, linear.inputs, linear.inputs}); }

Bytes collecting_bytes(const Linear& linear) {
  const Bytes input = product({kFloatBytes, linear.rows, linear.inputs});
  return larger(input * 2, input + hessian_bytes(linear));
}

Bytes solving_bytes(const Linear& linear, Calibration method) {
  const Bytes hessian = hessian_bytes(linear);
  const Bytes weight = product({kFloatBytes, linear.outputs, linear.inputs});
  const Bytes blocks = product({kBlockBytesPerOutput, linear.outputs});
  if (method == Calibration::kSparseGpt) return larger(hessian * 2 + weight, hessian + weight * 2) + blocks;
  return larger(hessian * 3 + weight * 2, hessian * 2 + weight * 3) + blocks;
}

std::string_view path_of(const Graph& graph, const Linear& linear) {
  return linear.module ? graph.path_of(linear.module) : "the root module";
}

StringId path_id(const Graph& graph, const Linear& linear) {
  return linear.module ? graph.modules[linear.module].path : StringId();
}

// Keeps the largest of the moments that it is shown. If any of them is unknown, so is the worst.
class WorstMoment {
 public:
  explicit WorstMoment(const DeviceSplit& running) : worst_(running), known_(running.total().known()) {}

  void consider(const DeviceSplit& moment) {
    known_ = known_ && moment.total().known();
    if (moment.total().at_least() > worst_.total().at_least()) worst_ = moment;
  }

  [[nodiscard]] DeviceSplit result() const {
    DeviceSplit worst = worst_;
    if (!known_ && worst.total().known()) worst.activations += Bytes::unknown();
    return worst;
  }

 private:
  DeviceSplit worst_;
  bool known_;
};

// The Linears that read one input, which AWQ smooths together.
struct SmoothedGroup {
  const Linear* first;
  Bytes weights;
};

}  // namespace

CalibrationModel::CalibrationModel(const Graph& graph, const Storages& storages, std::vector<Linear> linears,
                                   const Settings& settings)
    : graph_(graph),
      storages_(storages),
      linears_(std::move(linears)),
      linears_at_(graph.main.nodes.size()),
      readers_(storages.all.size()),
      is_listed_(graph.modules.size()) {
  if (linears_.empty()) {
    fail("--calibration: the graph calls no module of class Linear, so what calibration needs cannot be told");
  }
  has_experts_ = std::any_of(linears_.begin(), linears_.end(), [](const Linear& linear) { return linear.is_expert; });
  drop_ignored(settings);
  for (size_t index = 0; index < linears_.size(); ++index) {
    Range& at_node = linears_at_[linears_[index].node];
    at_node = {at_node.empty() ? index : at_node.begin, index + 1};
    if (const StorageId input = input_storage(linears_[index])) ++readers_[input];
  }
}

void CalibrationModel::drop_ignored(const Settings& settings) {
  ModuleSet ignored(graph_.modules.size());
  for (const std::string& pattern : settings.ignore) {
    const ModuleSet matched = match_modules(graph_, pattern);
    bool any = false;
    for (const Linear& linear : linears_) {
      if (linear.module && matched[linear.module]) ignored[linear.module] = any = true;
    }
    if (!any && pattern != Settings().ignore.front()) {
      warnings_.push_back(fmt::format("--ignore '{}' leaves out no Linear", excerpt(pattern)));
    }
  }
  const auto is_ignored = [&](const Linear& linear) { return linear.module && ignored[linear.module]; };
  if (std::ranges::all_of(linears_, is_ignored)) {
    fail(
        "--calibration: the graph's only Linears are ignored ({}); modules of other classes, such as Conv1D, are not "
        "modelled",
        excerpt(path_of(graph_, linears_.front())));
  }
  // AWQ smooths into an ignored Linear too, if one beside it or before it is quantized.
  absl::flat_hash_set<std::string_view> smoothed_parents;
  const auto parent_of = [&](const Linear& linear) { return parent_path(path_of(graph_, linear)); };
  if (settings.calibration == Calibration::kAwq) {
    for (const Linear& linear : linears_) {
      if (!is_ignored(linear) && !parent_of(linear).empty()) smoothed_parents.insert(parent_of(linear));
    }
  }
  std::erase_if(linears_, [&](const Linear& linear) {
    return is_ignored(linear) && !(linear.inputs && smoothed_parents.contains(parent_of(linear)));
  });
}

StorageId CalibrationModel::input_storage(const Linear& linear) const {
  return linear.input ? storages_.of_value[linear.input] : StorageId();
}

std::vector<std::string_view> CalibrationModel::unsized_linears() const {
  std::vector<std::string_view> paths;
  for (const Linear& linear : linears_) {
    const std::string_view path = path_of(graph_, linear);
    if (!hessian_bytes(linear).known() && (paths.empty() || paths.back() != path)) paths.push_back(path);
  }
  return paths;
}

CalibrationCost CalibrationModel::cost(std::span<const NodeId> nodes, const Profile& profile, const Settings& settings,
                                       std::optional<int64_t> batch) {
  list_calls(nodes);
  if (settings.calibration == Calibration::kAwq) return awq_cost(profile, settings.samples, batch);
  return hessian_cost(profile, settings);
}

void CalibrationModel::list_calls(std::span<const NodeId> nodes) {
  calls_.clear();
  for (uint32_t step = 0; step < nodes.size(); ++step) {
    for (const Linear& linear : linears_at_[nodes[step]].of(linears_)) {
      calls_.push_back({&linear, step, !linear.module || !is_listed_[linear.module]});
      if (linear.module) is_listed_[linear.module] = true;
    }
  }
  for (const Call& call : calls_) {
    if (call.linear->module) is_listed_[call.linear->module] = false;
  }
}

CalibrationCost CalibrationModel::hessian_cost(const Profile& profile, const Settings& settings) const {
  CalibrationCost cost;
  RunningBytes waiting;
  for (const Call& call : calls_) {
    if (!call.is_first) continue;
    waiting.add(hessian_bytes(*call.linear));
    if (call.linear->is_expert) cost.expert_statistics += hessian_bytes(*call.linear);
  }
  cost.statistics = waiting.total();
  const bool offloads = settings.offload_hessians;
  if (offloads) cost.offloaded = cost.statistics;

  WorstMoment worst({profile.weights, offloads ? Bytes() : cost.statistics, profile.peak_with_workspace});
  for (const Call& call : calls_) {
    const Linear& linear = *call.linear;
    const StringId path = path_id(graph_, linear);
    const Bytes own = hessian_bytes(linear);
    worst.consider({profile.weights, offloads ? own : cost.statistics, profile.steps[call.step].live,
                    collecting_bytes(linear), Phase::kCollecting, path, own});
    if (!call.is_first) continue;
    // The solver's figure has the Linear's own Hessian in it, which the split shows with the others.
    worst.consider({profile.weights, offloads ? own : waiting.total(), Bytes(),
                    excess(solving_bytes(linear, settings.calibration), own), Phase::kSolving, path, own});
    waiting.remove(own);
  }
  cost.device = worst.result();
  return cost;
}

CalibrationCost CalibrationModel::awq_cost(const Profile& profile, int64_t samples,
                                           std::optional<int64_t> batch) const {
  std::vector<SmoothedGroup> groups;
  absl::flat_hash_map<StorageId, size_t> group_of_input;
  for (const Call& call : calls_) {
    const Linear& linear = *call.linear;
    if (linear.follows_grouped_attention) continue;
    const StorageId input = input_storage(linear);
    const size_t index = group_of_input.emplace(input, groups.size()).first->second;
    if (index == groups.size()) groups.push_back({&linear});
    if (input) groups[index].weights += product({linear.outputs, linear.inputs, linear.element_bytes});
  }

  const auto for_all_samples = [&](const Linear& linear, std::optional<int64_t> width) {
    if (!linear.rows || !batch || !linear.input) return Bytes::unknown();
    return product({ceil_div(checked_mul(*linear.rows, samples), *batch), width, linear.element_bytes});
  };
  CalibrationCost cost;
  for (const SmoothedGroup& group : groups) {
    const Bytes cache = for_all_samples(*group.first, group.first->inputs);
    cost.statistics += cache;
    if (group.first->is_expert) cost.expert_statistics += cache;
  }
  if (has_experts_) cost.offloaded = cost.statistics;

  const Bytes on_device = has_experts_ ? Bytes() : cost.statistics;
  WorstMoment worst({profile.weights, on_device, profile.peak_with_workspace});
  for (const SmoothedGroup& group : groups) {
    // The search runs the module that holds the whole group, whose output is as wide as its input; or one Linear.
    const StorageId input = input_storage(*group.first);
    const bool is_shared = input && readers_[input] > 1;
    const Bytes output = for_all_samples(*group.first, is_shared ? group.first->inputs : group.first->outputs);
    worst.consider({profile.weights, on_device, profile.peak_with_workspace, output * 2 + group.weights,
                    Phase::kSearching, path_id(graph_, *group.first)});
  }
  cost.device = worst.result();
  return cost;
}

}  // namespace fxfit
