#include "fxfit/analysis/bound_sizes.h"

#include "fxfit/core/error.h"
#include "fxfit/core/layout.h"

namespace fxfit {

BoundSizes::BoundSizes(const Graph& graph, const SymbolValues& symbols)
    : graph_(&graph), integers_(evaluate_expressions(graph.expressions, symbols)), tensors_(graph.types.size()) {
  const auto evaluate = [&](std::span<const ExprId> dimensions, std::vector<int64_t>& values) {
    for (ExprId id : dimensions) {
      if (!integers_[id]) return false;
      if (*integers_[id] < 0) fail("at these sizes a tensor has the size or stride {}", *integers_[id]);
      values.push_back(*integers_[id]);
    }
    return true;
  };
  for (TypeId type : graph.types.ids()) {
    BoundTensor bound{.dtype = graph.types[type].dtype};
    if (!evaluate(graph.sizes_of(type), bound.sizes) || !evaluate(graph.strides_of(type), bound.strides)) continue;
    bound.elements = element_count(bound.sizes);
    bound.storage_bytes = bound.dtype.bytes_for(storage_elements(bound.sizes, bound.strides));
    tensors_[type] = std::move(bound);
  }
}

}  // namespace fxfit
