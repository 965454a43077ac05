#include <algorithm>

#include "analysis/workspace/rules.h"

namespace fxfit::workspace {
namespace {

int64_t normalized_rows(const KernelCall& call) {
  const std::vector<int64_t>& sizes = call.first.sizes;
  int64_t rows = 1;
  for (size_t dim = call.entries("normalized_shape").size(); dim < sizes.size(); ++dim) {
    rows = checked_mul(rows, sizes[sizes.size() - 1 - dim]);
  }
  return rows;
}

}  // namespace

Bytes softmax(const KernelCall& call) {
  const Bytes converted = converted_copy(call.first, call.output.dtype);
  return converted + (contiguous_copy(call.first) == Bytes() ? Bytes() : call.output.dense_bytes());
}

// It then marks each entry that is -inf.
Bytes safe_softmax(const KernelCall& call) { return larger(softmax(call), Bytes(call.first.elements)); }

// The means and deviations are among the results of the native operator alone.
Bytes layer_norm(const KernelCall& call) {
  const Bytes statistics =
      call.node.results.size() == 1 ? call.output.dtype.bytes_for(normalized_rows(call)) * 2 : Bytes();
  return contiguous_copy(call.first) + statistics;
}

// Where it has no fused kernel, it is written out in float32.
Bytes rms_norm(const KernelCall& call) {
  const DType wide = accumulator_type(call.first.dtype);
  const Bytes whole = wide.bytes_for(call.first.elements);
  const Bytes scales = wide.bytes_for(normalized_rows(call));
  const Bytes steps = whole * (call.tensor("weight") != nullptr ? 2 : 1);
  return call.beyond_results(converted_copy(call.first, wide) + scales + steps);
}

// The log of the softmax, and its product with a target of probabilities.
Bytes cross_entropy(const KernelCall& call) {
  const BoundTensor* target = call.tensor("target");
  const bool has_probabilities = target != nullptr && target->sizes == call.first.sizes;
  const Bytes logits = call.output.dtype.bytes_for(call.first.elements);
  return logits + larger(has_probabilities ? logits : contiguous_copy(call.first),
                         converted_copy(call.first, call.output.dtype));
}

Bytes reduction(const KernelCall& call) { return converted_copy(call.first, call.output.dtype); }

Bytes mean(const KernelCall& call) {
  const DType wide = call.is_on_cpu() ? accumulator_type(call.output.dtype) : call.output.dtype;
  return converted_copy(call.first, wide) + converted_copy(call.output, wide);
}

// It makes both values and indices, whichever it returns, and starts from one row of indices.
Bytes sort(const KernelCall& call) {
  const auto rank = std::ssize(call.first.sizes);
  const int64_t given = call.integer(call.arguments().find("dim")).value_or(-1);
  const int64_t dim = given < 0 ? given + rank : given;
  const int64_t row = dim >= 0 && dim < rank ? call.first.sizes[static_cast<size_t>(dim)] : 1;
  return call.beyond_results(call.first.dense_bytes() + (Bytes(call.first.elements) + Bytes(row)) * 8);
}

}  // namespace fxfit::workspace
