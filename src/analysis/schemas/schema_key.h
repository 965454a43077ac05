#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "analysis/operators/operator_table.h"
#include "fxfit/analysis/bound_sizes.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/model/graph.h"

namespace fxfit {

// What makes two calls the same schema, hashed once. It views words that its maker owns, and compares only with keys
// from the same SchemaKeyBuilder.
class SchemaKey {
 public:
  SchemaKey(std::span<const uint64_t> words, size_t hash) : words_(words), hash_(hash) {}

  [[nodiscard]] std::span<const uint64_t> words() const { return words_; }
  [[nodiscard]] size_t hash() const { return hash_; }
  friend bool operator==(const SchemaKey& a, const SchemaKey& b) { return std::ranges::equal(a.words_, b.words_); }

 private:
  std::span<const uint64_t> words_;
  size_t hash_;
};

// Numbers distinct keys in order of first sight. A key that it has seen costs no allocation.
class SchemaIndex {
 public:
  size_t number_of(const SchemaKey& key);
  [[nodiscard]] size_t size() const { return numbers_.size(); }

 private:
  struct StoredHash {
    size_t operator()(const SchemaKey& key) const { return key.hash(); }
  };

  std::vector<std::vector<uint64_t>> words_;
  absl::flat_hash_map<SchemaKey, size_t, StoredHash> numbers_;
};

// Makes the keys of one graph's calls. The graph, the sizes and the table must outlive it.
class SchemaKeyBuilder {
 public:
  struct KeyedArgument {
    uint64_t parameter;  // Its index in the operator's declaration, or past those a number for its name.
    const Argument* argument;
  };

  SchemaKeyBuilder(const Graph& graph, const BoundSizes& sizes, const OperatorTable& operators, SchemaKeyKind kind);

  // The key is valid until the next call.
  SchemaKey build(const Body& body, const Node& node);

  // The arguments that went into the last key, in the order of their parameters.
  [[nodiscard]] std::span<const KeyedArgument> keyed_arguments() const { return keyed_; }

 private:
  struct Parameter {
    StringId name = {};
    uint64_t number = 0;
    bool is_static_keyword = false;
  };

  struct OperatorPlan {
    std::optional<StaticArguments> statics;
    std::vector<Parameter> by_position;  // As the last call had them, since most calls of an operator agree.
  };

  const Parameter& parameter_at(OperatorId op, size_t position, StringId name);
  [[nodiscard]] Parameter resolve_parameter(OperatorId op, size_t position, StringId name) const;
  void select_exact(OperatorId op, std::span<const Argument> arguments);
  size_t select_dtensor(OperatorId op, std::span<const Argument> arguments);
  [[nodiscard]] bool is_tensor_like(const Argument& argument) const;

  uint64_t* write_entry(uint64_t* out, const Argument& entry) const;
  uint64_t* write_value(uint64_t* out, const Value& value) const;
  uint64_t* write_real(uint64_t* out, double real) const;

  const Graph* graph_;
  const BoundSizes* sizes_;
  const OperatorTable* operators_;
  SchemaKeyKind kind_;
  IdVector<TypeId, uint32_t> type_classes_;  // Equal for types that are equal at these sizes.
  IdVector<OperatorId, OperatorPlan> plans_;
  std::vector<KeyedArgument> keyed_;
  std::vector<uint64_t> words_;
};

}  // namespace fxfit
