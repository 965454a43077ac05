#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fxfit/core/bytes.h"
#include "fxfit/model/graph.h"

namespace fxfit {

// The value of each symbol, where it has one.
struct SymbolValues {
  IdVector<SymbolId, std::optional<int64_t>> values;
  IdVector<SymbolId, bool> is_traced;  // Its value is the traced example's, so hints that depend on it hold.
  // It depends on data, so its value is only its upper bound, or absent. May be left empty.
  IdVector<SymbolId, bool> is_bound = {};
};

// A tensor's type at given symbol values.
struct BoundTensor {
  DType dtype;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  int64_t elements = 0;
  Bytes storage_bytes;

  // Of a contiguous copy.
  [[nodiscard]] Bytes dense_bytes() const { return dtype.bytes_for(elements); }
};

// Every expression of a graph at given symbol values. One that depends on data is at its own largest: `1024 - u0` where
// u0 is least. Throws Overflow past 63 bits.
IdVector<ExprId, std::optional<int64_t>> evaluate_expressions(const Expressions& expressions,
                                                              const SymbolValues& symbols);

// A graph's expressions and tensor types, each evaluated once. The graph must outlive it.
class BoundSizes {
 public:
  BoundSizes(const Graph& graph, const SymbolValues& symbols);

  // Empty if it is unknown or not an integer. A condition is 0 or 1.
  std::optional<int64_t> operator[](ExprId id) const { return id ? integers_[id] : std::nullopt; }

  // Null if a size or stride is unknown, or there is no tensor.
  [[nodiscard]] const BoundTensor* tensor(TypeId type) const {
    return type && tensors_[type] ? &*tensors_[type] : nullptr;
  }
  [[nodiscard]] const BoundTensor* tensor(ValueId value) const { return tensor(graph_->values[value].type); }

  [[nodiscard]] Bytes storage_bytes(TypeId type) const {
    const BoundTensor* bound = tensor(type);
    return bound != nullptr ? bound->storage_bytes : Bytes::unknown();
  }

 private:
  const Graph* graph_;
  IdVector<ExprId, std::optional<int64_t>> integers_;
  IdVector<TypeId, std::optional<BoundTensor>> tensors_;
};

}  // namespace fxfit
