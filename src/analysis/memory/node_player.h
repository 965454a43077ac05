#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <vector>

#include "analysis/events/events.h"
#include "analysis/memory/liveness.h"
#include "analysis/workspace/temporaries.h"

namespace fxfit {

// What a node takes beyond its inputs and results.
struct NodeNeed {
  Bytes nested;  // The activations of the graphs that it runs.
  Workspace workspace;
};

// Those of one body's nodes, of which most take nothing.
class NodeNeeds {
 public:
  explicit NodeNeeds(size_t nodes = 0) : index_(nodes), needs_(1) {}

  void set(NodeId node, NodeNeed need) {
    const auto is_bare = [](const NodeNeed& each) { return each.workspace.empty() && !each.workspace.calls_blas; };
    const bool is_nothing = is_bare(need) && need.nested == Bytes();
    // Opaque modules may come by the thousand, and all need the same.
    const bool is_like_last = is_bare(need) && is_bare(needs_.back()) && need.nested == needs_.back().nested;
    if (!is_nothing && !is_like_last) needs_.push_back(std::move(need));
    index_[node] = is_nothing ? 0 : static_cast<uint32_t>(needs_.size() - 1);
  }
  // Null if it takes nothing.
  [[nodiscard]] const NodeNeed* find(NodeId node) const { return index_[node] == 0 ? nullptr : &needs_[index_[node]]; }

 private:
  IdVector<NodeId, uint32_t> index_;
  std::vector<NodeNeed> needs_;
};

// All that it takes to run some nodes. What it points to must outlive it.
struct Script : Liveness {
  const NodeNeeds* needs = nullptr;
  const IdVector<StorageId, Bytes>* bytes = nullptr;

  [[nodiscard]] Bytes bytes_of(const LiveRange& range) const { return (*bytes)[range.storage]; }
};

// One run's tensors, by their positions in Script::ranges.
using Frame = std::vector<Buffer>;

// A graph as a source of events. A tensor's tag is its serial number, and a mark's step is its node.
class NodePlayer {
 public:
  // When an observer is called: before a node, while its nested graphs hold their most, and before it drops anything.
  enum class Moment : uint8_t { kBefore, kInside, kAfter };
  using Observer = absl::FunctionRef<void(uint32_t step, Moment moment)>;

  // `blas_blocks` are allocated at the first product, and kept.
  explicit NodePlayer(Events& events, std::vector<Bytes> blas_blocks = {})
      : events_(events), blas_blocks_(std::move(blas_blocks)) {}

  // Puts the inputs on the device.
  Frame fetch(const Script& script, uint32_t stream = 0);
  // The frame keeps its inputs, and gains the outputs.
  void play(
      const Script& script, Frame& frame, Phase phase = Phase::kRunning, Observer observe = [](uint32_t, Moment) {});
  // A library call that has no node.
  Buffer call(const Workspace& workspace, const Block& result);

 private:
  Buffer allocate(const Script& script, const LiveRange& range, uint32_t stream = 0) {
    return events_.allocate({.bytes = script.bytes_of(range), .tensor = TensorTag(range.serial), .stream = stream});
  }
  void start_blas(const Workspace& workspace);

  Events& events_;
  std::vector<Bytes> blas_blocks_;
  std::vector<Buffer> blas_;
};

}  // namespace fxfit
