#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/calibration/session/release.h"
#include "analysis/events/events.h"
#include "analysis/modules/module_weight.h"
#include "analysis/workspace/temporaries.h"
#include "fxfit/analysis/bound_sizes.h"
#include "fxfit/analysis/findings/recipe.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/model/graph.h"

// What a modifier sees of a running `oneshot`, and what the pipeline asks of a modifier.
namespace fxfit {

struct Scheme;

// A tensor that a hook is given. Keeping a copy of the buffer keeps the tensor on the device.
struct Activation {
  const BoundTensor* tensor = nullptr;  // Null if its sizes are unknown.
  Buffer buffer;
};

// One call of a module on one batch.
struct HookedCall {
  ModuleId module;
  std::span<const Activation> inputs;   // All that it reads from outside, weights aside. The hidden states come first.
  std::span<const Activation> outputs;  // Empty before the call.
  // Only a few batches are run, and one of them stands for the many in between. What a hook keeps for each batch is a
  // block of this count.
  int64_t batches = 1;
};

// The model and the machine, while a pipeline runs.
class Session {
 public:
  virtual ~Session() = default;

  [[nodiscard]] virtual const Graph& graph() const = 0;
  [[nodiscard]] virtual const BoundSizes& sizes() const = 0;
  [[nodiscard]] virtual const Settings& settings() const = 0;
  [[nodiscard]] virtual const Release& release() const = 0;
  // Those that one rank runs.
  [[nodiscard]] virtual int64_t batch_count() const = 0;
  // Whether work that repeats and sets no peak is to be left out, though an allocator might place it otherwise.
  [[nodiscard]] virtual bool is_brief() const = 0;

  // Every module, in the order of `model.modules()`.
  [[nodiscard]] virtual std::span<const ModuleId> modules() const = 0;
  // The modules that a pattern matches, in that order. Layers that are matched alike are worked out once, so a modifier
  // must tell modules apart through this, and never by the numbers in their names.
  virtual std::span<const ModuleId> match(std::string_view pattern) = 0;
  // Null for a module that has none.
  [[nodiscard]] virtual const ModuleWeight* weight_of(ModuleId module) const = 0;
  // Its own parameters and buffers.
  [[nodiscard]] virtual size_t tensor_count(ModuleId module) const = 0;
  // The nearest module that holds it. None for a child of the root.
  [[nodiscard]] virtual ModuleId parent_of(ModuleId module) const = 0;
  // The product that gives the logits, or none.
  [[nodiscard]] virtual ModuleId output_head() const = 0;
  // Whether the model is cut at it.
  [[nodiscard]] virtual bool is_sequential_target(ModuleId module) const = 0;

  // `module.quantization_scheme`, which one modifier sets and others read. Null at first.
  virtual const Scheme*& scheme_of(ModuleId module) = 0;
  // `register_parameter`: it waits where the weights do, and is loaded with its module in every pass.
  virtual void add_parameter(ModuleId module, Bytes bytes) = 0;
  // The same for one that the caller holds and many modules share. Each gets its own copy once subgraphs are loaded.
  virtual void share_parameter(ModuleId module, Bytes bytes) = 0;
  // `module.weight.data = buffer`, for as long as the module is loaded.
  virtual void replace_weight(ModuleId module, Buffer buffer) = 0;
  // What stays of `untie_word_embeddings`: one more table where the weights wait, if they were tied.
  virtual void untie_embeddings() = 0;
  [[nodiscard]] virtual Bytes device_in_use() const = 0;

  virtual Events& events() = 0;
  // So many blocks are freed together, each between others that stay. In another layer they might lie worse.
  virtual void note_holes(int64_t count) = 0;
  // A library call that has no node, such as `cholesky`.
  virtual Buffer call(const Workspace& workspace, const Block& result) = 0;
  // Reads `module.weight`: the copy on the device if its subgraph is loaded, else a new one.
  virtual Buffer onload_weight(ModuleId module) = 0;
  // Runs a module of the current subgraph on one batch, with only the lasting hooks, and gives all that it returns, the
  // hidden states first. The caller holds the inputs.
  virtual std::vector<Buffer> run_module(ModuleId module) = 0;
  // The report then calls the figure unknown. `what` is the field or feature, as upstream names it.
  virtual void cannot_model(std::string_view what) = 0;
  // llm-compressor would stop with an error here, so the job fails. Only the first reason of a kind is kept.
  virtual void refuse(RecipeFinding reason) = 0;

  [[nodiscard]] bool prefetches() const { return release().prefetches && settings().backend == Backend::kCuda; }

  // For as long as the result is kept.
  Buffer on_device(Bytes bytes, Purpose purpose = Purpose::kSolver, int64_t count = 1) {
    return events().allocate({.bytes = bytes, .purpose = purpose, .count = count});
  }
  Buffer on_host(Bytes bytes, Purpose purpose = Purpose::kStatistics, int64_t count = 1) {
    return events().allocate({.bytes = bytes, .purpose = purpose, .place = Place::kHost, .count = count});
  }
  void mark(Phase phase, ModuleId module = {}) {
    events().mark({.phase = phase, .module = module ? graph().modules[module].path : StringId()});
  }
};

// One of llm-compressor's modifiers, for one run. It makes the allocations that upstream makes, in order, and adds up
// nothing. It is destroyed before the session's events are.
class Modifier {
 public:
  virtual ~Modifier() = default;

  // `on_initialize`. Every modifier's runs before any pipeline does.
  virtual void initialize(Session& /*session*/) {}
  // `requires_calibration_data`, once it is initialized.
  [[nodiscard]] virtual bool needs_data() const = 0;
  // Whether a subgraph runs a second time, to give the next its inputs from the compressed weights.
  [[nodiscard]] virtual bool allows_propagation() const { return true; }

  // `on_calibration_start`.
  virtual void start(Session& /*session*/) {}

  // Forward hooks, on the modules for which `hooks` is true after start().
  [[nodiscard]] virtual bool hooks(ModuleId /*module*/) const { return false; }
  // Whether the hooks are PyTorch's own, which `disable_hooks` misses and nothing removes. They then run in every later
  // pass of any modifier, outside all other hooks.
  [[nodiscard]] virtual bool has_lasting_hooks() const { return false; }
  // Whether a call leaves the hooks with no more than they had, unless it is its module's first.
  [[nodiscard]] virtual bool has_steady_hooks() const { return false; }
  virtual void before_call(Session& /*session*/, const HookedCall& /*call*/) {}
  virtual void after_call(Session& /*session*/, const HookedCall& /*call*/) {}

  // `on_sequential_epoch_end`, with the subgraph's modules in the order of modules(). The data-free pipeline calls it
  // once, with all of them and none loaded. A subgraph that is equal to an earlier one may be skipped, hooks and all.
  virtual void end_subgraph(Session& /*session*/, std::span<const ModuleId> /*modules*/) {}

  // `on_calibration_end`.
  virtual void end(Session& /*session*/) {}
};

}  // namespace fxfit
