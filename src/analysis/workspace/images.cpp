#include <algorithm>

#include "analysis/sizes/strides.h"
#include "analysis/workspace/rules.h"
#include "fxfit/core/layout.h"

namespace fxfit::workspace {
namespace {

// Kernels for images take either of two layouts.
Bytes image_copy(const BoundTensor& image) { return is_channels_last(image) ? Bytes() : contiguous_copy(image); }

bool is_only_channels_last(const BoundTensor& image) { return is_channels_last(image) && !is_contiguous(image); }

// A convolution on the CPU.
struct Convolution {
  const KernelCall& call;
  const BoundTensor& weight;
  int64_t batch = call.first.sizes.size() == weight.sizes.size() ? call.first.sizes[0] : 1;
  int64_t groups = call.integer(call.arguments().find("groups")).value_or(1);
  int64_t window = element_count(std::span(weight.sizes).subspan(2));
  bool is_transposed = call.is_true("transposed") || call.traits.family.starts_with("aten.conv_transpose");

  [[nodiscard]] bool has_other_than(std::string_view parameter, int64_t usual) const {
    return std::ranges::any_of(call.entries(parameter), [&](auto& entry) { return call.integer(&entry) != usual; });
  }
  [[nodiscard]] bool skips() const { return has_other_than("stride", 1) || has_other_than("dilation", 1); }

  // PyTorch's choice with one thread.
  [[nodiscard]] bool uses_onednn() const {
    constexpr int64_t kLargeBatch = 16;
    constexpr int64_t kLargeInput = 20480;
    const bool has_large_window = weight.sizes.size() > 3 && weight.sizes.back() > 3 && weight.sizes.rbegin()[1] > 3;
    return call.output.dtype.is_floating() && call.output.dtype.bits() <= 32 &&
           (window > 1 || batch >= kLargeBatch || skips()) &&
           (groups > 1 || has_large_window || batch > 1 || call.first.elements > kLargeInput);
  }

  // It reorders the operands into blocks of channels, and the result back.
  [[nodiscard]] Bytes onednn_workspace() const {
    constexpr int64_t kChannelBlock = 8;
    if (is_only_channels_last(call.output))
      return weight.dense_bytes() + (is_channels_last(weight) ? Bytes() : weight.dense_bytes());
    const bool reorders_input = groups > 1 || weight.sizes[1] >= kChannelBlock || is_transposed;
    const Bytes operands = weight.dense_bytes() + (reorders_input ? call.first.dense_bytes() : Bytes());
    return larger(operands, call.results * (is_transposed ? 2 : 1));
  }

  // A matrix with a column for each position of the window.
  [[nodiscard]] Bytes unfolded_input() const {
    if (window == 1 && !skips() && !has_other_than("padding", 0)) return {};
    const BoundTensor& positions = is_transposed ? call.first : call.output;
    return call.output.dtype.bytes_for(positions.elements / std::max<int64_t>(weight.sizes[0], 1)) * weight.sizes[1] *
           window;
  }
};

}  // namespace

void convolution(const KernelCall& call) {
  const BoundTensor* weight = call.tensor("weight");
  if (weight == nullptr || weight->sizes.size() < 3 || call.first.sizes.size() < 2) return;
  const bool keeps_layout = is_only_channels_last(call.output) && is_channels_last(call.first);
  const bool changes_layout = is_only_channels_last(call.output) || !is_contiguous(call.first);
  const auto input = [&](bool is_copied) { return call.in_kernel(is_copied ? call.first.dense_bytes() : Bytes()); };
  const Convolution on_cpu{call, *weight};
  // An accelerator's fastest kernels are taken to work on channels-last copies.
  const Bytes inside = !call.is_on_cpu()
                           ? weight->dense_bytes() + (keeps_layout ? Bytes() : call.first.dense_bytes() + call.results)
                       : on_cpu.uses_onednn() ? on_cpu.onednn_workspace()
                                              : on_cpu.unfolded_input();
  call.around_results({converted_copy(call.first, call.output.dtype), converted_copy(*weight, call.output.dtype),
                       input(!keeps_layout && changes_layout)},
                      {call.in_kernel(inside)});
}

void pooling(const KernelCall& call) {
  // An average over the whole image is a mean.
  const bool is_global = !call.output.sizes.empty() && call.output.sizes.back() == 1;
  const bool widens = call.is_on_cpu() && accumulator_type(call.first.dtype) != call.first.dtype;
  if (widens && is_global && call.traits.family.starts_with("aten.adaptive_avg_pool")) return mean(call);
  if (widens && call.is_true("training")) call.workspace.is_modelled = false;  // batch_norm's statistics.
  // The composite group_norm makes the copy before its kernel.
  const Bytes copy = image_copy(call.first);
  call.around_results({call.traits.family == "aten.group_norm" ? copy : call.in_kernel(copy)});
}

// It finds the indices too, and drops them.
void max_pooling(const KernelCall& call) {
  const bool finds_indices = !call.is_on_cpu() || call.traits.family != "aten.max_pool1d";
  call.around_results({},
                      {index_bytes(finds_indices ? call.output.elements : 0), call.in_kernel(image_copy(call.first))});
}

// The CPU's kernel for small images works on channels-last copies.
void upsampling(const KernelCall& call) {
  constexpr int64_t kSmallImage = 128;
  const std::vector<int64_t>& sizes = call.output.sizes;
  if (call.is_on_cpu() && sizes.size() == 4 && sizes[2] <= kSmallImage - sizes[3] && !is_channels_last(call.first)) {
    call.around_results({}, {call.first.dense_bytes(), call.results});
  } else if (call.is_on(Backend::kCuda)) {
    call.around_results({}, {image_copy(call.first)});
  }
}

}  // namespace fxfit::workspace
