#include "analysis/calibration/gptq/gptq.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>
#include <vector>

#include "analysis/calibration/gptq/solver.h"
#include "analysis/calibration/quantization/quantizing_modifier.h"
#include "analysis/calibration/tensors/modules.h"
#include "analysis/device/allocator.h"

namespace fxfit {
namespace {

using Batch = std::vector<ModuleId>;

// llm-compressor's GPTQModifier.
class Gptq : public QuantizingModifier {
 public:
  explicit Gptq(const RecipeValue& entry)
      : QuantizingModifier(entry),
        block_size_(fields_.integer("block_size", 128)),
        offloads_(fields_.flag("offload_hessians", false)) {
    fields_.number("dampening_frac", 0);
    const bool is_ordered = fields_.choice("actorder", {"weight", "static", "group", "dynamic"}).has_value();
    orders_activations_ = is_ordered || !fields_.has("actorder");
    if (fields_.has("batched_quantization") && fields_.text("batched_quantization") != "auto") {
      batch_size_ = fields_.integer("batched_quantization", 1);
    }
  }

  [[nodiscard]] bool needs_data() const override { return true; }

  void start(Session& session) override {
    QuantizingModifier::start(session);
    collected_.assign(session.graph().modules.size(), false);
    for (const ModuleId module : targeted_) collected_[module] = weight_args(session, module) != nullptr;
    for (const ModuleId module : session.match("Embedding")) collected_[module] = false;
    if (std::ranges::none_of(targeted_, [&](ModuleId module) -> bool { return collected_[module]; })) {
      fail_at(fields_.map(), "it quantizes the weight of no Linear in this graph");
    }
  }

  [[nodiscard]] bool hooks(ModuleId module) const override {
    return collected_[module] || QuantizingModifier::hooks(module);
  }

  // `calibrate_module` and `accumulate_hessian`.
  void after_call(Session& session, const HookedCall& call) override {
    QuantizingModifier::after_call(session, call);
    if (!collected_[call.module]) return;
    session.mark(Phase::kCollecting, call.module);
    const std::optional<Matrix> weight = weight_matrix(session, call.module);
    if (!weight) return;
    const auto [entry, is_new] = hessians_.try_emplace(call.module);
    Hessian& hessian = entry->second;
    if (is_new) {
      waiting_.push_back(call.module);
      hessian.weight = *weight;
      hessian.move(session, offloads_ ? Place::kHost : Place::kDevice);
      hessian.sample_count = session.on_device(Bytes(kFloat));
    }
    if (offloads_) hessian.move(session, Place::kDevice);
    if (const std::optional<Matrix> matrix = first_matrix(session, call.inputs)) {
      const Tensor scaled = Tensor(session, *matrix).to(kFloat).map();
      const Tensor product = scaled.resized(hessian.elements());
    }
    if (offloads_) hessian.move(session, Place::kHost);
  }

  // `on_sequential_epoch_end`.
  void end_subgraph(Session& session, std::span<const ModuleId> modules) override {
    std::vector<ModuleId> observed;
    std::ranges::copy_if(modules, std::back_inserter(observed), [&](ModuleId module) { return weights_.has(module); });
    weights_.observe(session, observed);
    update_activation_qparams();
    const std::vector<ModuleId> all = std::exchange(waiting_, {});
    const std::vector<ModuleId> own = session.settings().ranks > 1 ? reduce_to_busiest_rank(session, all) : all;
    if (session.release().batches_gptq) {
      compress_in_batches(session, assign_batches(session, own));
    } else {
      compress_one_by_one(session, own);
    }
    for (const ModuleId module : all) weights_.release(module);
  }

 private:
  struct Hessian {
    Matrix weight;
    Buffer sums;
    Buffer sample_count;

    [[nodiscard]] int64_t elements() const { return checked_mul(weight.columns, weight.columns); }
    void move(Session& session, Place place) {
      sums = session.events().allocate({Bytes(elements()) * kFloat, Purpose::kStatistics, place});
    }
  };

  // `_reduce_hessian_to_target_rank`. Every rank collects every Hessian, and then keeps those that it solves.
  std::vector<ModuleId> reduce_to_busiest_rank(Session& session, const std::vector<ModuleId>& modules) {
    std::vector<ModuleId> busiest;
    int64_t most = -1;
    const auto columns = [&](ModuleId module) { return hessians_[module].weight.columns; };
    for (std::vector<ModuleId>& share : share_among_ranks(session, modules, columns)) {
      int64_t kept = 0;
      int64_t solving = 0;
      for (const ModuleId module : share) {
        kept = checked_add(kept, hessians_[module].elements());
        solving = std::max(solving, solving_elements(hessians_[module]) - hessians_[module].elements());
      }
      if (checked_add(kept, solving) <= most) continue;
      most = kept + solving;
      busiest = std::move(share);
    }
    ModuleSet is_own(collected_.size());
    for (const ModuleId module : busiest) is_own[module] = true;
    for (const ModuleId module : modules) {
      if (!is_own[module]) hessians_.erase(module);
    }
    return busiest;
  }

  // What `max_batch_size` expects a module to take, in floats.
  [[nodiscard]] int64_t solving_elements(const Hessian& hessian) const {
    const Bytes square(hessian.elements());
    const Bytes weight(hessian.weight.elements());
    const Bytes block = Bytes(hessian.weight.rows) * block_size_;
    return larger(square + weight * 3 + block * 4, square * 3 + weight * 2).at_least();
  }

  // On CUDA, a batch fills three quarters of what `mem_get_info` calls free, which knows no reserve. Cached blocks can
  // only make that less. Without a device, the least that works is wanted.
  [[nodiscard]] int64_t max_batch_size(const Session& session, const Hessian& hessian) const {
    if (batch_size_) return *batch_size_;
    const Settings& settings = session.settings();
    if (settings.backend != Backend::kCuda || !settings.device) return 1;
    const Bytes unused =
        excess(Bytes(settings.device->memory_bytes), Bytes(settings.runtime_bytes) + session.device_in_use());
    return std::max<int64_t>(1, unused.at_least() / 4 * 3 / kFloat / std::max<int64_t>(solving_elements(hessian), 1));
  }

  // Modules of one shape and scheme are solved together, or at least one after another.
  std::vector<Batch> assign_batches(Session& session, const std::vector<ModuleId>& modules) {
    absl::flat_hash_map<std::tuple<int64_t, int64_t, int64_t, const Scheme*>, size_t> positions;
    std::vector<Batch> kinds;
    const bool keeps_order = fields_.has("batched_quantization") && fields_.take("batched_quantization") == nullptr;
    for (const ModuleId module : modules) {
      const Matrix& weight = hessians_[module].weight;
      const auto [position, is_new] =
          positions.try_emplace({weight.rows, weight.columns, weight.width, session.scheme_of(module)}, kinds.size());
      if (is_new || keeps_order) kinds.emplace_back();
      kinds[keeps_order ? kinds.size() - 1 : position->second].push_back(module);
    }
    std::vector<Batch> batches;
    for (const Batch& kind : kinds) {
      const auto size = static_cast<size_t>(max_batch_size(session, hessians_[kind.front()]));
      for (size_t index = 0; index < kind.size(); ++index) {
        if (index % size == 0) batches.emplace_back();
        batches.back().push_back(kind[index]);
      }
    }
    return batches;
  }

  GptqProblem problem_of(Session& session, ModuleId module, size_t count) {
    GptqProblem problem{hessians_[module].weight, *weight_args(session, module), block_size_,
                        static_cast<int64_t>(count)};
    problem.args.orders_activations = problem.args.orders_activations || orders_activations_;
    return problem;
  }

  void pass_over(ModuleId module) {
    weights_.release(module);
    hessians_.erase(module);
  }

  // The locals of `compress_module_list`, which stay until the next batch takes their names.
  struct Stacked {
    Tensor weights;
    Tensor hessians;
    QuantizationParameters parameters;
  };

  Stacked prepare_batch(Session& session, const Batch& batch, const GptqProblem& problem) {
    Stacked stacked;
    Hessian popped;
    {
      std::vector<Tensor> averages;
      for (const ModuleId module : batch) {
        popped = std::move(hessians_.extract(module).mapped());
        averages.emplace_back(session, popped.elements(), kFloat);
      }
      stacked.hessians = Tensor(session, checked_mul(popped.elements(), problem.modules), kFloat);
    }
    stacked.weights = stacked.hessians.resized(checked_mul(problem.weight.elements(), problem.modules));
    const int64_t scales = checked_mul(problem.args.scale_count(problem.weight), problem.modules);
    const bool has_global_scale = problem.args.has_global_scale();
    stacked.parameters = {Tensor(session, scales, has_global_scale ? kFloat : problem.weight.width),
                          Tensor(session, scales, problem.args.zero_point_width()), has_global_scale};
    return stacked;
  }

  // The Hessians of a batch and of the one before it are gone at the peak. Large ones of other sizes lay between them.
  [[nodiscard]] int64_t holes_left_by(const Batch& batch) const {
    const int64_t own = hessians_.at(batch.front()).elements();
    const int64_t others = std::ranges::count_if(hessians_, [&](const auto& entry) {
      return entry.second.elements() != own && entry.second.elements() > kSmallSize / kFloat;
    });
    return std::min(2 * std::ssize(batch), others);
  }

  // In a brief run, only the first two and the last have their temporaries.
  std::vector<QuantizationParameters> take_qparams(Session& session, const Batch& batch) {
    std::vector<QuantizationParameters> all;
    all.reserve(batch.size());
    for (const ModuleId module : batch) {
      if (session.is_brief() && all.size() >= 2 && module != batch.back() && all.back().scale) {
        all.push_back({all.back().scale.map(), all.back().zero_point.map()});
        weights_.release(module);
      } else {
        all.push_back(weights_.take_qparams(session, module));
      }
    }
    return all;
  }

  // `compress_module_list`.
  void compress_in_batches(Session& session, const std::vector<Batch>& batches) {
    std::vector<ModuleId> firsts;
    std::ranges::transform(batches, std::back_inserter(firsts), [](const Batch& batch) { return batch.front(); });
    const std::vector<bool> is_played = pick_representatives(session, firsts);
    std::vector<QuantizationParameters> batch_parameters;
    Stacked stacked;
    Tensor quantized;
    for (size_t index = 0; index < batches.size(); ++index) {
      const Batch& batch = batches[index];
      if (!is_played[index]) {
        for (const ModuleId module : batch) pass_over(module);
        continue;
      }
      session.mark(Phase::kSolving, batch.front());
      if (session.is_brief()) session.note_holes(holes_left_by(batch));
      const GptqProblem problem = problem_of(session, batch.front(), batch.size());
      batch_parameters = take_qparams(session, batch);
      stacked = prepare_batch(session, batch, problem);
      quantized = quantize_stacked_weights(problem, stacked.weights, stacked.hessians, stacked.parameters);
      Tensor rounded;  // `update_batch_qparams`
      for (size_t member = 0; member < std::min<size_t>(batch.size(), 2); ++member) {
        rounded = Tensor(session, Matrix{problem.weight.rows, problem.weight.columns, kFloat}).to(problem.weight.width);
      }
    }
  }

  // `compress_module_list` of 0.13.
  void compress_one_by_one(Session& session, const std::vector<ModuleId>& modules) {
    const std::vector<bool> is_played = pick_representatives(session, modules);
    QuantizationParameters last_parameters;
    Tensor quantized;
    for (size_t index = 0; index < modules.size(); ++index) {
      const ModuleId module = modules[index];
      if (!is_played[index]) {
        pass_over(module);
        continue;
      }
      session.mark(Phase::kSolving, module);
      const GptqProblem problem = problem_of(session, module, 1);
      if (offloads_) hessians_[module].move(session, Place::kDevice);
      const Tensor average(session, hessians_[module].elements(), kFloat);
      hessians_.erase(module);
      const QuantizationParameters parameters = weights_.take_qparams(session, module);
      quantized = quantize_single_weight(problem, average);
      last_parameters = parameters;
    }
  }

  int64_t block_size_;
  bool offloads_;
  bool orders_activations_ = true;
  std::optional<int64_t> batch_size_;  // Empty for "auto".

  ModuleSet collected_;
  absl::flat_hash_map<ModuleId, Hessian> hessians_;
  std::vector<ModuleId> waiting_;  // In the order of their first calls.
};

}  // namespace

std::unique_ptr<Modifier> make_gptq(const RecipeValue& entry) { return std::make_unique<Gptq>(entry); }

}  // namespace fxfit
