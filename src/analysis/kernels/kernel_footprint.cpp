#include "analysis/kernels/kernel_footprint.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "analysis/kernels/kernel_groups.h"
#include "fxfit/core/checked.h"
#include "fxfit/core/error.h"
#include "fxfit/core/layout.h"
#include "fxfit/core/limits.h"

namespace fxfit {
namespace {

using FaultCause = KernelFault::Cause;

int64_t combine(TermOp op, std::span<const int64_t> operands) {
  if (op == TermOp::kAdd) return std::accumulate(operands.begin(), operands.end(), int64_t{0}, checked_add);
  if (op == TermOp::kMul) return std::accumulate(operands.begin(), operands.end(), int64_t{1}, checked_mul);
  if (operands[1] == 0) throw KernelFault{FaultCause::kZeroDivisor};
  return floor_div(operands[0], operands[1]);
}

// An argument's sizes and strides in one group. Its storage is reused from one argument to the next.
class ArgumentLayout {
 public:
  void evaluate(std::span<const SizeTerm> terms, const AxisSizes& axes) {
    values_.clear();
    for (const SizeTerm& term : terms) {
      if (term.op == TermOp::kConstant) {
        values_.push_back(int64_t{term.value});  // A reference to the packed field would be misaligned.
      } else if (term.op == TermOp::kAxis) {
        values_.push_back(axes[AxisId(term.value)]);
      } else {
        const int64_t result = combine(term.op, std::span(values_).last(term.value));
        values_.resize(values_.size() - term.value);
        values_.push_back(result);
      }
    }
    for (int64_t dim = 0; dim < std::ssize(sizes()); ++dim) {
      if (sizes()[dim] < 0)
        throw KernelFault{.cause = FaultCause::kNegativeSize, .value = sizes()[dim], .position = dim};
      if (strides()[dim] < 0)
        throw KernelFault{.cause = FaultCause::kNegativeStride, .value = strides()[dim], .position = dim};
    }
  }

  [[nodiscard]] std::span<const int64_t> sizes() const { return std::span(values_).first(values_.size() / 2); }
  [[nodiscard]] std::span<const int64_t> strides() const { return std::span(values_).last(values_.size() / 2); }

 private:
  std::vector<int64_t> values_;
};

// torch._dynamo.testing.rand_strided draws float8 values as float16, and then casts them.
bool is_drawn_as_float16(DType dtype) { return dtype.is_floating() && dtype.name().starts_with("float8"); }

// Adds up the groups' benchmark tensors, in the order of torch_npu's _build_grouped_benchmark_entries.
class FootprintSum {
 public:
  FootprintSum(const GroupPlan& plan, int64_t groups) : plan_(plan) { footprint_.group_bytes.reserve(groups); }

  void add(const KernelGroups::Group& group) {
    int64_t group_bytes = 0;
    int64_t mutated_bytes = 0;
    for (const BenchmarkArgument& argument : plan_.arguments) {
      const int64_t bytes = measure(argument, group);
      group_bytes = checked_add(group_bytes, bytes);
      if (is_drawn_as_float16(argument.dtype)) {
        const int64_t held = checked_add(footprint_.synthetic_bytes, group_bytes);
        footprint_.peak_bytes = std::max(footprint_.peak_bytes, checked_add(held, checked_mul(bytes, 2)));
      }
      if (argument.mutated) mutated_bytes += bytes;
      if (!footprint_.dominant_arg || bytes > footprint_.dominant_arg->bytes) set_dominant(argument, group.id, bytes);
    }
    footprint_.group_bytes.emplace_back(group.id, group_bytes);
    footprint_.synthetic_bytes = checked_add(footprint_.synthetic_bytes, group_bytes);
    footprint_.mutated_clone_bytes = std::max(footprint_.mutated_clone_bytes, mutated_bytes);
  }

  Footprint finish() && {
    footprint_.total_bytes = checked_add(footprint_.synthetic_bytes, footprint_.mutated_clone_bytes);
    footprint_.peak_bytes = std::max(footprint_.peak_bytes, footprint_.total_bytes);
    const auto fewer_bytes = [](const auto& a, const auto& b) { return a.second < b.second; };
    const auto& groups = footprint_.group_bytes;
    footprint_.largest_group_id = std::max_element(groups.begin(), groups.end(), fewer_bytes)->first;
    if (footprint_.dominant_arg) footprint_.dominant_arg->name = dominant_name_;
    return std::move(footprint_);
  }

 private:
  int64_t measure(const BenchmarkArgument& argument, const KernelGroups::Group& group) {
    try {
      layout_.evaluate(argument.terms.of(plan_.terms), group.sizes);
      return argument.dtype.bytes_for(storage_elements(layout_.sizes(), layout_.strides())).at_least();
    } catch (KernelFault& fault) {
      fault.argument = argument.name;
      fault.group = group.id;
      throw;
    } catch (const Error& error) {
      throw KernelFault{.name = error.what(), .argument = argument.name, .group = group.id};
    }
  }

  void set_dominant(const BenchmarkArgument& argument, int64_t group_id, int64_t bytes) {
    dominant_name_ = argument.name;
    footprint_.dominant_arg = {.group_id = group_id,
                               .bytes = bytes,
                               .dtype = argument.dtype,
                               .size = {layout_.sizes().begin(), layout_.sizes().end()},
                               .stride = {layout_.strides().begin(), layout_.strides().end()}};
  }

  const GroupPlan& plan_;
  ArgumentLayout layout_;
  std::string_view dominant_name_;  // Copied once, at the end: its length is no part of the limit on work.
  Footprint footprint_;
};

}  // namespace

Footprint benchmark_footprint(const GroupPlan& plan, GroupRounding rounding) {
  if (!plan.feature_fault.empty()) throw KernelFault{.name = plan.feature_fault};
  KernelGroups groups(plan, rounding);
  if (!plan.argument_fault.empty()) throw KernelFault{.name = plan.argument_fault};

  const size_t terms = plan.terms.size() + plan.arguments.size();
  if (terms * groups.count() > limits::kTermsPerKernel) {
    throw KernelFault{
        .cause = FaultCause::kTooManyTerms, .value = static_cast<int64_t>(terms), .position = groups.count()};
  }
  FootprintSum sum(plan, groups.count());
  for (int64_t position = 0; position < groups.count(); ++position) sum.add(groups.at(position));
  return std::move(sum).finish();
}

}  // namespace fxfit
