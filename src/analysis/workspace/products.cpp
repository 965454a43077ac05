#include <algorithm>
#include <array>
#include <numeric>

#include "analysis/operators/einsum.h"
#include "analysis/sizes/strides.h"
#include "analysis/workspace/rules.h"
#include "fxfit/core/layout.h"

namespace fxfit::workspace {
namespace {

using Dimensions = std::vector<size_t>;

// Dimensions that are flattened into one.
struct Axis {
  int64_t size = 1;
  int64_t stride = 0;
  bool folds = true;  // Without a copy.

  // Dimensions come from the outermost inward.
  void append(int64_t inner_size, int64_t inner_stride) {
    if (inner_size == 1) return;
    folds = folds && (size == 1 || stride == checked_mul(inner_size, inner_stride));
    size = checked_mul(size, inner_size);
    stride = inner_stride;
  }
};

Axis axis_of(const BoundTensor& tensor, const Dimensions& dimensions) {
  Axis axis;
  for (size_t dim : dimensions) axis.append(tensor.sizes[dim], tensor.strides[dim]);
  return axis;
}

Axis axis_of(const BoundTensor& tensor, size_t begin, size_t end) {
  Axis axis;
  for (size_t dim = begin; dim < end; ++dim) axis.append(tensor.sizes[dim], tensor.strides[dim]);
  return axis;
}

// BLAS takes a matrix that is dense one way and does not overlap the other way.
bool blas_takes(Axis rows, Axis columns) {
  const auto runs_along = [](Axis inner, Axis outer) {
    return (inner.size == 1 || inner.stride == 1) && (outer.size == 1 || outer.stride >= inner.size);
  };
  return runs_along(rows, columns) || runs_along(columns, rows);
}

// What it takes to hand a tensor to BLAS as a batch of matrices. Under autocast it is converted too.
Bytes operand_copy(const KernelCall& call, const BoundTensor& tensor, Axis batch, Axis rows, Axis columns) {
  const Bytes converted =
      call.output.dtype.bits() < tensor.dtype.bits() ? converted_copy(tensor, call.output.dtype) : Bytes();
  const Bytes matrix = call.output.dtype.bytes_for(checked_mul(rows.size, columns.size));
  if (!batch.folds || !rows.folds || !columns.folds) return converted + matrix * batch.size;
  // The CPU goes through a batch one matrix at a time.
  return blas_takes(rows, columns) ? converted : converted + matrix * (call.is_on_cpu() ? 1 : batch.size);
}

// With all but the last dimension as the rows of one matrix.
Bytes folded_copy(const KernelCall& call, const BoundTensor& tensor) {
  const size_t last = std::max<size_t>(tensor.sizes.size(), 1) - 1;
  return operand_copy(call, tensor, {}, axis_of(tensor, 0, last), axis_of(tensor, last, tensor.sizes.size()));
}

// With all but the last two dimensions as a batch, broadcast against the other operand's.
Bytes batched_copy(const KernelCall& call, const BoundTensor& tensor, const BoundTensor& other) {
  const size_t rank = tensor.sizes.size();
  if (rank < 2) return {};
  Axis batch;
  for (size_t back = std::max(rank, other.sizes.size()); back > 2; --back) {
    if (back <= rank && tensor.sizes[rank - back] != 1) {
      batch.append(tensor.sizes[rank - back], tensor.strides[rank - back]);
    } else if (back <= other.sizes.size()) {
      batch.append(other.sizes[other.sizes.size() - back], 0);
    }
  }
  return operand_copy(call, tensor, batch, axis_of(tensor, rank - 2, rank - 1), axis_of(tensor, rank - 1, rank));
}

BoundTensor transposed(BoundTensor tensor) {
  std::iter_swap(tensor.sizes.rbegin(), tensor.sizes.rbegin() + 1);
  std::iter_swap(tensor.strides.rbegin(), tensor.strides.rbegin() + 1);
  return tensor;
}

// A new tensor of these sizes, with its dimensions laid out in this order.
BoundTensor laid_out(DType dtype, std::vector<int64_t> sizes, const Dimensions& order) {
  BoundTensor tensor{.dtype = dtype, .sizes = std::move(sizes), .elements = 1};
  tensor.strides.resize(tensor.sizes.size());
  for (size_t at = order.size(); at-- > 0;) {
    tensor.strides[order[at]] = tensor.elements;
    tensor.elements = checked_mul(tensor.elements, tensor.sizes[order[at]]);
  }
  tensor.storage_bytes = tensor.dense_bytes();
  return tensor;
}

// Contracts einsum's operands two at a time. A tensor's `storage_bytes` is what the contraction allocated for it.
class Contraction {
 public:
  Contraction(const KernelCall& call, Einsum einsum) : call_(call), einsum_(std::move(einsum)) {
    all_.resize(einsum_.operands.front().sizes.size());
    std::iota(all_.begin(), all_.end(), 0);
  }

  Bytes peak() {
    std::vector<BoundTensor>& operands = einsum_.operands;
    std::span<const Argument> path = call_.entries("path");
    const bool follows_path = !path.empty();
    while (operands.size() > 1) {
      std::array<size_t, 2> pair{0, 1};
      if (path.size() >= 2) {
        pair = {static_cast<size_t>(path[0].integer()), static_cast<size_t>(path[1].integer())};
        path = path.subspan(2);
        std::ranges::sort(pair);
        if (pair[0] == pair[1] || pair[1] >= operands.size()) return Bytes::unknown();
      }
      BoundTensor right = take(pair[1]);
      BoundTensor product = contract(take(pair[0]), std::move(right));
      operands.insert(follows_path ? operands.end() : operands.begin(), std::move(product));
    }
    return peak_;
  }

 private:
  BoundTensor take(size_t index) {
    BoundTensor taken = std::move(einsum_.operands[index]);
    einsum_.operands.erase(einsum_.operands.begin() + static_cast<ptrdiff_t>(index));
    return taken;
  }

  // Whether the result lacks it and no operand that is still waiting has it.
  [[nodiscard]] bool sums_now(size_t dim) const {
    return std::ranges::binary_search(einsum_.summed, dim) &&
           std::ranges::all_of(einsum_.operands, [&](auto& operand) { return operand.sizes[dim] == 1; });
  }

  void note(Bytes bytes) {
    for (const BoundTensor& waiting : einsum_.operands) bytes += waiting.storage_bytes;
    peak_ = larger(peak_, bytes);
  }

  void sum_what_other_lacks(BoundTensor& tensor, const BoundTensor& other) {
    std::vector<int64_t> sizes = tensor.sizes;
    for (size_t dim : einsum_.summed) {
      if (other.sizes[dim] == 1 && sums_now(dim)) sizes[dim] = 1;
    }
    if (sizes == tensor.sizes) return;
    BoundTensor sum = laid_out(tensor.dtype, sizes, all_);
    note(tensor.storage_bytes + other.storage_bytes + sum.storage_bytes);
    tensor = std::move(sum);
  }

  BoundTensor contract(BoundTensor left, BoundTensor right) {
    sum_what_other_lacks(left, right);
    sum_what_other_lacks(right, left);
    Dimensions batch, rows, columns, summed;
    std::vector<int64_t> sizes;
    for (size_t dim : all_) {
      const bool in_left = left.sizes[dim] != 1;
      const bool in_both = in_left && right.sizes[dim] != 1;
      const bool sums = in_both && sums_now(dim);
      (sums ? summed : in_both ? batch : in_left ? rows : columns).push_back(dim);
      sizes.push_back(sums ? 1 : (in_left ? left : right).sizes[dim]);
    }
    Dimensions order = batch;
    for (const Dimensions* part : {&rows, &columns, &summed}) order.insert(order.end(), part->begin(), part->end());
    BoundTensor product = laid_out(call_.output.dtype, std::move(sizes), summed.empty() ? all_ : order);

    Bytes bytes = left.storage_bytes + right.storage_bytes + product.storage_bytes;
    if (!summed.empty()) {  // Otherwise it is a broadcast multiplication.
      bytes += operand_copy(call_, left, axis_of(left, batch), axis_of(left, rows), axis_of(left, summed));
      bytes += operand_copy(call_, right, axis_of(right, batch), axis_of(right, summed), axis_of(right, columns));
    }
    note(bytes);
    return product;
  }

  const KernelCall& call_;
  Einsum einsum_;
  Dimensions all_;
  Bytes peak_;
};

Bytes contracted_copy(const KernelCall& call, const BoundTensor& tensor, std::span<const Argument> contracted) {
  const auto rank = std::ssize(tensor.sizes);
  Dimensions summed;
  for (const Argument& entry : contracted) {
    const int64_t dim = entry.integer() < 0 ? entry.integer() + rank : entry.integer();
    if (dim < 0 || dim >= rank || std::ssize(summed) == rank) return Bytes::unknown();
    summed.push_back(static_cast<size_t>(dim));
  }
  Dimensions kept(tensor.sizes.size());
  std::iota(kept.begin(), kept.end(), 0);
  for (size_t dim : summed) std::erase(kept, dim);
  return operand_copy(call, tensor, {}, axis_of(tensor, kept), axis_of(tensor, summed));
}

}  // namespace

Bytes linear(const KernelCall& call) {
  const BoundTensor* weight = call.tensor("weight");
  return folded_copy(call, call.first) + (weight != nullptr ? folded_copy(call, *weight) : Bytes());
}

Bytes matmul(const KernelCall& call) {
  const BoundTensor* left = call.tensor(call.input(0));
  const BoundTensor* right = call.tensor(call.input(1));
  if (left == nullptr || right == nullptr) return {};
  // To save memory in the backward pass, a parameter is never broadcast: the other operand is folded at any cost.
  const auto is_weight_matrix = [&](size_t index, const BoundTensor& operand) {
    return operand.sizes.size() <= 2 && call.graph.values[call.input(index)].weight;
  };
  if (is_weight_matrix(1, *right)) return folded_copy(call, *left) + folded_copy(call, *right);
  if (is_weight_matrix(0, *left) && right->sizes.size() > 2) {
    const Bytes transposed_result = left->sizes.size() == 2 ? call.results : Bytes();
    return folded_copy(call, *left) + folded_copy(call, transposed(*right)) + transposed_result;
  }
  return batched_copy(call, *left, *right) + batched_copy(call, *right, *left);
}

Bytes matrix_product(const KernelCall& call) {
  const bool adds = call.traits.family.starts_with("aten.add") || call.traits.family == "aten.baddbmm";
  Bytes copies;
  for (size_t index : {0U, 1U}) {
    const BoundTensor* operand = call.tensor(call.input(adds ? index + 1 : index));
    if (operand != nullptr) copies += batched_copy(call, *operand, *operand);
  }
  return copies;
}

Bytes einsum(const KernelCall& call) {
  std::optional<Einsum> parsed = read_einsum(call);
  return parsed ? call.beyond_results(Contraction(call, std::move(*parsed)).peak()) : Bytes::unknown();
}

Bytes tensordot(const KernelCall& call) {
  const BoundTensor* other = call.tensor(call.input(1));
  if (other == nullptr) return {};
  return contracted_copy(call, call.first, call.entries("dims_self")) +
         contracted_copy(call, *other, call.entries("dims_other"));
}

}  // namespace fxfit::workspace
