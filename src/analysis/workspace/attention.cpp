#include <algorithm>

#include "analysis/operators/attention_shape.h"
#include "analysis/sizes/strides.h"
#include "analysis/workspace/rules.h"

namespace fxfit::workspace {
namespace {

// An attention call in elements, whatever its layout.
struct Attention {
  int64_t rows = 0;  // Of the score matrices together.
  int64_t scores = 0;
  int64_t keys = 0;
  int64_t values = 0;
  int64_t group = 1;  // Query heads for each key head.
  int64_t causal_mask = 0;
  const BoundTensor* mask = nullptr;
};

std::optional<Attention> read_attention(const KernelCall& call) {
  const OperatorInfo* info = call.traits.info ? &*call.traits.info : nullptr;
  const std::optional<AttentionShape> shape = attention_shape(call.graph, call.sizes, call.body, call.node, info);
  if (!shape || !shape->batch || !shape->query_heads || !shape->key_heads || !shape->query_length ||
      !shape->key_length || !shape->head_size) {
    return std::nullopt;
  }
  Attention attention{.rows = checked_mul(checked_mul(*shape->batch, *shape->query_heads), *shape->query_length),
                      .keys = checked_mul(checked_mul(*shape->batch, *shape->key_heads),
                                          checked_mul(*shape->key_length, *shape->head_size)),
                      .group = std::max<int64_t>(*shape->query_heads / std::max<int64_t>(*shape->key_heads, 1), 1),
                      .causal_mask = shape->is_causal ? checked_mul(*shape->query_length, *shape->key_length) : 0,
                      .mask = call.tensor(shape->mask)};
  // The query may be broadcast over the keys' batch.
  if (!call.output.sizes.empty())
    attention.rows = std::max(attention.rows, call.output.elements / call.output.sizes.back());
  attention.scores = checked_mul(attention.rows, *shape->key_length);
  const BoundTensor* value = call.tensor("value");
  attention.values = value != nullptr ? value->elements : attention.keys;
  return attention;
}

// A bool mask becomes one that is added to the scores.
Bytes additive_mask(const KernelCall& call, const Attention& attention) {
  const bool is_bool = attention.mask != nullptr && attention.mask->dtype.name() == "bool";
  return is_bool ? call.first.dtype.bytes_for(attention.mask->elements) : Bytes();
}

bool has_dense_rows(const BoundTensor& tensor) {
  return tensor.sizes.empty() || tensor.sizes.back() == 1 || tensor.strides.back() == 1;
}

Bytes math_workspace(const KernelCall& call, const Attention& attention) {
  const DType narrow = call.first.dtype;
  const DType wide = accumulator_type(narrow);
  const bool converts = wide != narrow;
  const Bytes query = wide.bytes_for(call.first.elements);
  const Bytes keys = wide.bytes_for(attention.keys) * attention.group;
  const Bytes values = wide.bytes_for(attention.values) * attention.group;
  const Bytes scores = wide.bytes_for(attention.scores);
  const bool repeats = attention.group > 1 && (call.is_true("enable_gqa") || call.tensor("key") == nullptr);
  // The products copy an operand whose batch and heads do not fold.
  const auto folded = [&](std::string_view parameter, Bytes bytes) {
    const BoundTensor* operand = call.tensor(parameter);
    return repeats || (operand != nullptr && is_contiguous(*operand) && attention.group == 1) ? Bytes() : bytes;
  };

  Bytes held = additive_mask(call, attention) + query + wide.bytes_for(attention.causal_mask);
  if (converts) held += query + wide.bytes_for(attention.keys) + wide.bytes_for(attention.values);
  if (repeats) held += keys + values;

  const Bytes scoring = keys + folded("key", keys) + (is_contiguous(call.first) ? Bytes() : query) + scores;
  // Softmax marks each score that is -inf, and each row that has no other.
  const Bytes normalizing = scores * 2 + Bytes(attention.scores) + Bytes(attention.rows);
  const Bytes dropping = call.is_set("dropout_p") ? scores * 3 : Bytes();
  const Bytes output = converts ? call.output.dense_bytes() : Bytes();
  const Bytes weighting = scores + (converts ? narrow.bytes_for(attention.scores) : Bytes()) +
                          wide.bytes_for(call.output.elements) + larger(folded("value", values), output);
  return call.beyond_results(held + larger(larger(scoring, normalizing), larger(dropping, weighting)));
}

// Whether scaled_dot_product_attention falls back to the math path, whichever kernel is preferred.
bool lacks_fused_kernel(const KernelCall& call, const Attention& attention) {
  const BoundTensor& query = call.first;
  const BoundTensor* key = call.tensor("key");
  const BoundTensor* value = call.tensor("value");
  if (key == nullptr || value == nullptr) return false;
  const size_t rank = query.sizes.size();
  if ((rank != 3 && rank != 4) || key->sizes.size() != rank || value->sizes.size() != rank) return true;
  if (rank == 4 && query.sizes[0] != key->sizes[0]) return true;
  if (!has_dense_rows(query) || !has_dense_rows(*key) || !has_dense_rows(*value)) return true;
  const bool has_odd_mask = attention.mask != nullptr && attention.mask->sizes.size() == 3 && rank == 4;
  return call.is_on_cpu() && (call.is_set("dropout_p") || query.sizes.back() != value->sizes.back() || has_odd_mask);
}

}  // namespace

Bytes math_attention(const KernelCall& call) {
  const std::optional<Attention> attention = read_attention(call);
  return attention ? math_workspace(call, *attention) : Bytes::unknown();
}

Bytes attention(const KernelCall& call) {
  const std::optional<Attention> attention = read_attention(call);
  const bool chooses_kernel = call.traits.family == "aten.scaled_dot_product_attention";
  if (!attention) return chooses_kernel || call.attention == AttentionKernel::kMath ? Bytes::unknown() : Bytes();
  if (call.attention == AttentionKernel::kMath || (chooses_kernel && lacks_fused_kernel(call, *attention))) {
    return math_workspace(call, *attention);
  }
  // The operators that name their kernel return the row sums.
  const Bytes row_sums =
      call.node.results.size() == 1 ? accumulator_type(call.first.dtype).bytes_for(attention->rows) : Bytes();
  const bool copies_mask = attention->mask != nullptr && !has_dense_rows(*attention->mask);
  return row_sums + larger(additive_mask(call, *attention), copies_mask ? attention->mask->dense_bytes() : Bytes());
}

}  // namespace fxfit::workspace
