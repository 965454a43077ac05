#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "fxfit/model/program.h"

namespace fxfit::wrapper {

// What a Python expression comes to. It holds no reference: a list's slot does.
struct Value {
  enum class Kind : uint8_t {
    kUnbound,
    kOther,   // Nothing that takes memory or gives a size.
    kNumber,  // An expression.
    kTensor,  // An allocation.
    kList,
    kResult,  // A list of what an uncompiled operator returned: one tensor, unless it is indexed.
  };

  Kind kind = Kind::kOther;
  uint32_t index = 0;
  std::optional<Range> view_sizes = {};

  static Value number(ExprId id) { return {Kind::kNumber, id.index}; }
  static Value tensor(AllocationId id) { return {Kind::kTensor, id.index}; }
  [[nodiscard]] bool has_slots() const { return kind == Kind::kList || kind == Kind::kResult; }
};

// Ends the reading of a wrapper at the statement that it has come to.
struct Stop {
  ProgramUnknown::Cause cause = ProgramUnknown::Cause::kStatement;
};

// Counts references as Python does, and writes a step whenever a storage gains its first or loses its last. A
// function's variables are the slots of a list.
class Heap {
 public:
  Heap(Program& program, int64_t most_work) : program_(program), work_left_(most_work) {}

  void go_to(uint32_t line) { line_ = line; }
  [[nodiscard]] uint32_t line() const { return line_; }
  // Each throws Stop if that much work is past the limit.
  void require(size_t work) const;
  void spend(size_t work);

  // Nothing refers to either yet. An allocation that is live from the start has no step that allocates it.
  Value new_tensor(Allocation allocation, bool is_live = false);
  Value new_list(std::vector<Value> slots, Value::Kind kind = Value::Kind::kList);
  // A part of a result that is found only now, though it was allocated with the rest.
  Value new_part(Value result, Allocation allocation);

  void retain(Value value) { count(value, 1); }
  void release(Value value) { count(value, -1); }

  [[nodiscard]] const std::vector<Value>& slots(Value list) const { return lists_[list.index].slots; }
  // The list grows to have that slot.
  void set(Value list, size_t slot, Value value);

  // What is set from here on can be undone, so that another branch starts from the same state.
  size_t begin_trial();
  void undo_trial(size_t start);

  // Puts the steps of late parts in their places.
  void finish();

 private:
  struct Storage {
    int64_t references = 0;
    bool is_live = false;
  };
  struct List {
    std::vector<Value> slots;
    size_t first_step = 0;
    int64_t references = 0;
  };
  struct Change {
    Value list;
    size_t slot = 0;
    Value before;
  };

  void count(Value value, int change);
  void replace(Value list, size_t slot, Value value);
  void write_steps();

  Program& program_;
  int64_t work_left_;
  uint32_t line_ = 0;
  std::vector<Storage> storages_;
  std::vector<List> lists_;
  std::vector<Value> uncounted_;
  std::vector<uint32_t> touched_;  // Storages whose step may be due.
  std::vector<Change> changes_;
  size_t trials_ = 0;
  bool is_undoing_ = false;
  std::vector<std::pair<size_t, ProgramStep>> late_steps_;  // Each goes before the step at that position.
};

}  // namespace fxfit::wrapper
