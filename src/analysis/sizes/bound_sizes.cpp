#include "fxfit/analysis/bound_sizes.h"

#include "fxfit/core/error.h"
#include "fxfit/core/layout.h"

namespace fxfit {
namespace {

using Integers = IdVector<ExprId, std::optional<int64_t>>;

// An input that was traced as a slice of a wider tensor has a stride with a symbol of its own, which no shape binds.
// Left at the example's value, it would have the rows overlap once they grow. Raises one such symbol, if any is too
// small, to the extent of the dimensions inside it.
bool widen_a_stride(const Graph& graph, TypeId input, const Integers& integers, SymbolValues& symbols) {
  const std::span<const ExprId> sizes = graph.sizes_of(input);
  const std::span<const ExprId> strides = graph.strides_of(input);
  const auto traced = [&](ExprId id) { return graph.expressions[id].hint.value_or(graph.expressions[id].integer); };
  for (ExprId stride : strides) {
    const SymbolId symbol = graph.expressions[stride].symbol;
    if (!symbol || !graph.expressions.symbols[symbol].is_only_a_stride || !integers[stride]) continue;
    for (size_t inner = 0; inner < sizes.size(); ++inner) {
      if (traced(strides[inner]) >= traced(stride) || !integers[sizes[inner]] || !integers[strides[inner]]) continue;
      const int64_t extent = checked_mul(*integers[sizes[inner]], *integers[strides[inner]]);
      const bool has_grown =
          integers[sizes[inner]] != traced(sizes[inner]) || integers[strides[inner]] != traced(strides[inner]);
      if (!has_grown || extent <= *integers[stride]) continue;
      symbols.values[symbol] = extent;
      symbols.is_traced[symbol] = false;
      return true;
    }
  }
  return false;
}

Integers evaluate_with_room_for_inputs(const Graph& graph, SymbolValues symbols) {
  constexpr size_t kPasses = 64;  // Each evaluates every expression.
  Integers integers = evaluate_expressions(graph.expressions, symbols);
  for (size_t pass = 0; pass < kPasses; ++pass) {
    bool widened = false;
    for (ValueId input : graph.user_inputs) {
      if (input && graph.values[input].type)
        widened |= widen_a_stride(graph, graph.values[input].type, integers, symbols);
    }
    if (!widened) break;
    integers = evaluate_expressions(graph.expressions, symbols);
  }
  return integers;
}

}  // namespace

BoundSizes::BoundSizes(const Graph& graph, const SymbolValues& symbols)
    : graph_(&graph), integers_(evaluate_with_room_for_inputs(graph, symbols)), tensors_(graph.types.size()) {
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
