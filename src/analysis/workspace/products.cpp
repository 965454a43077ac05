#include <absl/container/inlined_vector.h>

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

// One product by BLAS, which holds the copies of its operands until it is done.
class Product {
 public:
  explicit Product(const KernelCall& call) : call_(call) { call.workspace.calls_blas = true; }

  // An operand as a batch of matrices. Under autocast it is converted first.
  void add(const BoundTensor& tensor, Axis batch, Axis rows, Axis columns) {
    const DType dtype = call_.output.dtype;
    if (dtype.bits() < tensor.dtype.bits()) held_.push_back(call_.allocate(converted_copy(tensor, dtype)));
    const Bytes matrix = dtype.bytes_for(checked_mul(rows.size, columns.size));
    if (!batch.folds || !rows.folds || !columns.folds) {
      held_.push_back(call_.allocate(matrix * batch.size));
    } else if (!blas_takes(rows, columns)) {
      // The CPU goes through a batch one matrix at a time.
      for_blas_.push_back(call_.in_kernel(matrix * (call_.is_on_cpu() ? 1 : batch.size)));
    }
  }

  // With all but the last dimension as the rows of one matrix.
  void add_folded(const BoundTensor& tensor) {
    const size_t last = std::max<size_t>(tensor.sizes.size(), 1) - 1;
    add(tensor, {}, axis_of(tensor, 0, last), axis_of(tensor, last, tensor.sizes.size()));
  }

  // With all but the last two dimensions as a batch, broadcast against the other operand's.
  void add_batched(const BoundTensor& tensor, const BoundTensor& other) {
    const size_t rank = tensor.sizes.size();
    if (rank < 2) return;
    Axis batch;
    for (size_t back = std::max(rank, other.sizes.size()); back > 2; --back) {
      if (back <= rank && tensor.sizes[rank - back] != 1) {
        batch.append(tensor.sizes[rank - back], tensor.strides[rank - back]);
      } else if (back <= other.sizes.size()) {
        batch.append(other.sizes[other.sizes.size() - back], 0);
      }
    }
    add(tensor, batch, axis_of(tensor, rank - 2, rank - 1), axis_of(tensor, rank - 1, rank));
  }

  // Gives the product, which is the call's result unless it has a size of its own.
  Temporary run(std::optional<Bytes> bytes = {}) {
    Temporary product = call_.allocate(bytes.value_or(Bytes()));
    if (!bytes) call_.workspace.allocate_results();
    for (const Bytes copy : for_blas_) held_.push_back(call_.allocate(copy));
    held_.clear();
    return product;
  }

 private:
  const KernelCall& call_;
  absl::InlinedVector<Temporary, 4> held_;
  absl::InlinedVector<Bytes, 2> for_blas_;
};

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

// Contracts einsum's operands two at a time, as `sumproduct_pair` does.
class Contraction {
 public:
  Contraction(const KernelCall& call, Einsum einsum) : call_(call), summed_(std::move(einsum.summed)) {
    all_.resize(einsum.operands.front().sizes.size());
    std::iota(all_.begin(), all_.end(), 0);
    for (BoundTensor& operand : einsum.operands) waiting_.push_back({std::move(operand)});
  }

  // False if the call's path is none for its operands.
  bool run() {
    std::span<const Argument> path = call_.entries("path");
    const bool follows_path = !path.empty();
    while (waiting_.size() > 1) {
      std::array<size_t, 2> pair{0, 1};
      if (path.size() >= 2) {
        pair = {static_cast<size_t>(path[0].integer()), static_cast<size_t>(path[1].integer())};
        path = path.subspan(2);
        std::ranges::sort(pair);
        if (pair[0] == pair[1] || pair[1] >= waiting_.size()) return false;
      }
      Operand right = take(pair[1]);
      Operand product = contract(take(pair[0]), std::move(right));
      waiting_.insert(follows_path ? waiting_.end() : waiting_.begin(), std::move(product));
    }
    return true;
  }

 private:
  struct Operand {
    BoundTensor tensor;
    Temporary storage = {};
  };

  Operand take(size_t index) {
    Operand taken = std::move(waiting_[index]);
    waiting_.erase(waiting_.begin() + static_cast<ptrdiff_t>(index));
    return taken;
  }

  // Whether the result lacks it and no operand that is still waiting has it.
  [[nodiscard]] bool sums_now(size_t dim) const {
    return std::ranges::binary_search(summed_, dim) &&
           std::ranges::all_of(waiting_, [&](auto& operand) { return operand.tensor.sizes[dim] == 1; });
  }

  void sum_what_other_lacks(Operand& operand, const BoundTensor& other) {
    std::vector<int64_t> sizes = operand.tensor.sizes;
    for (size_t dim : summed_) {
      if (other.sizes[dim] == 1 && sums_now(dim)) sizes[dim] = 1;
    }
    if (sizes == operand.tensor.sizes) return;
    operand.tensor = laid_out(operand.tensor.dtype, sizes, all_);
    operand.storage = call_.allocate(operand.tensor.storage_bytes);
  }

  Operand contract(Operand first, Operand second) {
    sum_what_other_lacks(first, second.tensor);
    sum_what_other_lacks(second, first.tensor);
    const BoundTensor& left = first.tensor;
    const BoundTensor& right = second.tensor;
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
    BoundTensor result = laid_out(call_.output.dtype, std::move(sizes), summed.empty() ? all_ : order);

    Product product(call_);
    if (!summed.empty()) {  // Otherwise it is a broadcast multiplication.
      product.add(left, axis_of(left, batch), axis_of(left, rows), axis_of(left, summed));
      product.add(right, axis_of(right, batch), axis_of(right, summed), axis_of(right, columns));
    }
    Temporary storage = waiting_.empty() ? product.run() : product.run(result.storage_bytes);
    return {std::move(result), std::move(storage)};
  }

  const KernelCall& call_;
  Dimensions summed_;
  Dimensions all_;
  std::vector<Operand> waiting_;
};

// False if the tensor lacks one of the dimensions.
bool add_contracted(Product& product, const BoundTensor& tensor, std::span<const Argument> contracted) {
  const auto rank = std::ssize(tensor.sizes);
  Dimensions summed;
  for (const Argument& entry : contracted) {
    const int64_t dim = entry.integer() < 0 ? entry.integer() + rank : entry.integer();
    if (dim < 0 || dim >= rank || std::ssize(summed) == rank) return false;
    summed.push_back(static_cast<size_t>(dim));
  }
  Dimensions kept(tensor.sizes.size());
  std::iota(kept.begin(), kept.end(), 0);
  for (size_t dim : summed) std::erase(kept, dim);
  product.add(tensor, {}, axis_of(tensor, kept), axis_of(tensor, summed));
  return true;
}

}  // namespace

void linear(const KernelCall& call) {
  Product product(call);
  product.add_folded(call.first);
  if (const BoundTensor* weight = call.tensor("weight")) product.add_folded(*weight);
  product.run();
}

void matmul(const KernelCall& call) {
  const BoundTensor* left = call.tensor(call.input(0));
  const BoundTensor* right = call.tensor(call.input(1));
  if (left == nullptr || right == nullptr) return;
  // To save memory in the backward pass, a parameter is never broadcast: the other operand is folded at any cost.
  const auto is_weight_matrix = [&](size_t index, const BoundTensor& operand) {
    return operand.sizes.size() <= 2 && call.graph.values[call.input(index)].weight;
  };
  Product product(call);
  Temporary transposed_result;
  // `should_fold`: else it is folded only where that copies nothing.
  const bool folds =
      right->sizes.size() <= 2 && left->sizes.size() > 2 && axis_of(*left, 0, left->sizes.size() - 1).folds;
  if (folds || is_weight_matrix(1, *right)) {
    product.add_folded(*left);
    product.add_folded(*right);
  } else if (is_weight_matrix(0, *left) && right->sizes.size() > 2) {
    product.add_folded(*left);
    product.add_folded(transposed(*right));
    transposed_result = call.allocate(left->sizes.size() == 2 ? call.results : Bytes());
  } else {
    product.add_batched(*left, *right);
    product.add_batched(*right, *left);
  }
  product.run();
}

void matrix_product(const KernelCall& call) {
  const bool adds = call.traits.family.starts_with("aten.add") || call.traits.family == "aten.baddbmm";
  Product product(call);
  for (size_t index : {0U, 1U}) {
    const BoundTensor* operand = call.tensor(call.input(adds ? index + 1 : index));
    if (operand != nullptr) product.add_batched(*operand, *operand);
  }
  product.run();
}

void einsum(const KernelCall& call) {
  std::optional<Einsum> parsed = read_einsum(call);
  if (!parsed || !Contraction(call, std::move(*parsed)).run()) call.around_results({Bytes::unknown()});
}

void tensordot(const KernelCall& call) {
  const BoundTensor* other = call.tensor(call.input(1));
  if (other == nullptr) return;
  Product product(call);
  const bool is_valid = add_contracted(product, call.first, call.entries("dims_self")) &&
                        add_contracted(product, *other, call.entries("dims_other"));
  is_valid ? void(product.run()) : call.around_results({Bytes::unknown()});
}

}  // namespace fxfit::workspace
