#include "analysis/workspace/workspace.h"

#include "analysis/operators/family_rules.h"
#include "analysis/sizes/strides.h"
#include "analysis/workspace/rules.h"

namespace fxfit {
namespace {

Bytes contiguous_input(const KernelCall& call) { return contiguous_copy(call.first); }

// For an operator that is a chain of others, with so many temporaries of its input's size at its worst.
template <int kCount>
Bytes temporaries(const KernelCall& call) {
  return call.first.dense_bytes() * kCount;
}

Bytes dropout_mask(const KernelCall& call) {
  return call.is_set("p") && (call.is_true("train") || call.is_true("training")) ? call.first.dense_bytes() : Bytes();
}

Bytes index_select(const KernelCall& call) {
  return call.integer(call.arguments().find("dim")) == 1 ? contiguous_copy(call.first) : Bytes();
}

Bytes roll(const KernelCall& call) { return call.entries("dims").size() > 1 ? call.first.dense_bytes() : Bytes(); }

Bytes pad(const KernelCall& call) {
  return call.text("mode") == "reflect" || call.text("mode") == "replicate" ? contiguous_copy(call.first) : Bytes();
}

// The CPU works on a float32 copy of a narrower result. A mean needs a count for each element.
Bytes gather_or_scatter(const KernelCall& call) {
  const Bytes widened = call.is_on_cpu() ? converted_copy(call.output, accumulator_type(call.output.dtype)) : Bytes();
  return widened + (call.text("reduce") == "mean" ? call.output.dense_bytes() : Bytes());
}

// It first wraps the negative indices around.
Bytes take_along(const KernelCall& call) { return Bytes(call.output.elements) * 8 + gather_or_scatter(call); }

// It joins its operands first, and keeps each order of differences until it has the next.
Bytes differences(const KernelCall& call) {
  Bytes joined;
  for (const BoundTensor* end : {call.tensor("prepend"), call.tensor("append")}) {
    if (end != nullptr) joined = larger(joined, call.first.dense_bytes()) + end->dense_bytes();
  }
  return call.integer(call.arguments().find("n")).value_or(1) > 1 ? joined + call.first.dense_bytes() : joined;
}

// abs(x) != inf, and x == x.
Bytes finite_test(const KernelCall& call) {
  return call.first.dtype.is_floating() ? call.first.dense_bytes() + call.results * 2 : Bytes();
}

// It counts the mask as int64.
Bytes masked_select(const KernelCall& call) { return call.beyond_results(Bytes(call.first.elements) * 8); }

using namespace workspace;

constexpr auto kRules = std::to_array<FamilyRule<WorkspaceRule>>({
    {"aten.", "*_backward", nullptr},
    {"aten.", "_scaled_dot_product_attention_math*", math_attention},
    {"aten.", "scaled_dot_product_attention _scaled_dot_product_* _flash_attention_* _efficient_attention_*",
     attention},
    {"aten.", "_cudnn_attention_*", attention},
    {"npu.", "npu_fusion_attention npu_fusion_attention_v*", attention},
    {"onnx.", "Attention", attention},
    {"aten.", "linear", linear},
    {"aten.", "matmul linalg_matmul", matmul},
    {"aten.", "mm bmm addmm baddbmm addbmm mv addmv", matrix_product},
    {"aten.", "einsum", einsum},
    {"aten.", "tensordot", tensordot},
    {"aten.", "convolution _convolution conv1d conv2d conv3d conv_transpose*", convolution},
    {"aten.", "max_pool1d max_pool2d max_pool3d", max_pooling},
    {"aten.", "max_pool* avg_pool* adaptive_* _adaptive_* group_norm native_group_norm", pooling},
    {"aten.", "pixel_shuffle pixel_unshuffle channel_shuffle", pooling},
    {"aten.", "upsample_nearest2d upsample_bilinear2d _upsample_nearest_exact2d", upsampling},
    {"aten.", "softmax log_softmax _softmax _log_softmax special_softmax special_log_softmax", softmax},
    {"aten.", "_safe_softmax", safe_softmax},
    {"aten.", "layer_norm native_layer_norm", layer_norm},
    {"aten.", "rms_norm _fused_rms_norm", rms_norm},
    {"aten.", "cross_entropy_loss", cross_entropy},
    {"aten.", "sum nansum prod cumsum cumprod linalg_vector_norm linalg_norm norm", reduction},
    {"aten.", "mean", mean},
    {"aten.", "sort argsort msort", sort},
    {"aten.",
     "add sub rsub mul div pow remainder fmod floor_divide true_divide multiply divide subtract maximum minimum atan2 "
     "add_ sub_ mul_ div_ pow_ where clamp clamp_min clamp_max clip addcmul addcdiv lerp bitwise_and bitwise_or "
     "bitwise_xor __and__ __or__ __xor__ exp log log2 log10 log1p sqrt rsqrt sin cos tan tanh sigmoid reciprocal erf",
     arithmetic},
    {"aten.", "eq ne lt le gt ge logical_and logical_or logical_xor", comparison},
    {"aten.", "cat concat concatenate stack hstack vstack", concatenation},
    {"aten.", "tril triu im2col col2im instance_norm reflection_pad* replication_pad*", contiguous_input},
    {"aten.", "logsumexp special_logsumexp log_sigmoid isinf mse_loss smooth_l1_loss huber_loss dist", temporaries<1>},
    {"aten.", "l1_loss pairwise_distance binary_cross_entropy_with_logits", temporaries<2>},
    {"aten.", "cosine_similarity kl_div", temporaries<3>},
    {"aten.", "dropout alpha_dropout", dropout_mask},
    {"aten.", "index_select", index_select},
    {"aten.", "gather scatter scatter_ scatter_add* scatter_reduce*", gather_or_scatter},
    {"aten.", "take_along_dim", take_along},
    {"aten.", "roll", roll},
    {"aten.", "pad", pad},
    {"aten.", "diff", differences},
    {"aten.", "isfinite", finite_test},
    {"aten.", "masked_select", masked_select},
});

// These were seen to allocate about as much as their operands or more, or run whole layers. Those with a rule are
// exempt.
constexpr std::string_view kUnmodelled =
    "*_backward *_loss fft_* _fft_* stft istft linalg_* _linalg_* cholesky* lu_* svd det logdet slogdet inverse "
    "pinverse matrix_exp matrix_power nuclear_norm chain_matmul bilinear _trilinear cdist _cdist_* _euclidean_dist "
    "cov corrcoef lstm* gru* rnn_* mkldnn_rnn_layer _cudnn_rnn _native_multi_head_attention "
    "_transformer_encoder_layer_fwd _linear_cross_entropy* embedding_bag _embedding_bag* unique* _unique* isin "
    "isclose allclose quantile nanquantile kthvalue nanmean histogram* multinomial combinations gradient trapezoid "
    "trapz cumulative_trapezoid float_power mvlgamma special_multigammaln special_ndtr count_nonzero "
    "_unsafe_masked_index* index_reduce inner *_aa slow_conv* thnn_conv2d _slow_conv2d_forward mkldnn_convolution "
    "cudnn_convolution* _convolution_mode conv_tbc _sparse_* to_sparse* fbgemm_* quantized_*";
constexpr std::string_view kLight = "nll_loss linalg_cross linalg_diagonal";

}  // namespace

bool KernelCall::is_on_cpu() const {
  const TypeId type = graph.values[body.results_of(node).back()].type;
  return type && graph.types[type].device && graph.strings[graph.types[type].device].starts_with("cpu");
}

std::string_view KernelCall::text(std::string_view parameter) const {
  const Argument* argument = arguments().find(parameter);
  return argument != nullptr && argument->kind == ArgumentKind::kText ? graph.strings[argument->text()] : "";
}

std::span<const Argument> KernelCall::entries(std::string_view parameter) const {
  const Argument* argument = arguments().find(parameter);
  if (argument == nullptr || argument->kind == ArgumentKind::kNone) return {};
  return argument->is_container() ? argument->contents() : std::span(argument, 1);
}

Bytes contiguous_copy(const BoundTensor& tensor) { return is_contiguous(tensor) ? Bytes() : tensor.dense_bytes(); }

Bytes converted_copy(const BoundTensor& tensor, DType dtype) {
  return tensor.dtype == dtype ? Bytes() : dtype.bytes_for(tensor.elements);
}

DType accumulator_type(DType dtype) {
  return dtype.is_floating() && dtype.bits() < 32 ? DType::from_name("float32") : dtype;
}

WorkspaceRule find_workspace_rule(std::string_view family) { return find_rule(kRules, family); }

bool has_unmodelled_workspace(std::string_view family) {
  constexpr std::string_view kSpace = "aten.";
  if (!family.starts_with(kSpace)) return false;
  const std::string_view name = family.substr(kSpace.size());
  return is_listed(name, kUnmodelled) && !is_listed(name, kLight) && find_workspace_rule(family) == nullptr;
}

WorkspaceRules::WorkspaceRules(const IdVector<OperatorId, OperatorTraits>& traits, const KernelChoice& kernels)
    : kernels_(kernels) {
  for (const OperatorTraits& op : traits) entries_.add({op.workspace_rule, op.is_modelled});
}

Workspace WorkspaceRules::of(const OperatorCall& call) const {
  Workspace workspace;
  workspace.is_modelled = is_modelled(call.node.op);
  workspace.allocate(workspace_bytes(call, kernels_.attention));
  return workspace;
}

Bytes workspace_bytes(const OperatorCall& call, AttentionKernel attention) {
  if (call.traits.workspace_rule == nullptr) return {};
  bool is_sized = true;
  const auto note = [&](ValueId value, const BoundTensor*& first) {
    const ValueKind kind = call.graph.values[value].kind;
    if (kind == ValueKind::kScalar || kind == ValueKind::kTuple) return Bytes();
    const BoundTensor* tensor = call.tensor(value);
    is_sized = is_sized && tensor != nullptr;
    if (first == nullptr) first = tensor;
    return tensor != nullptr ? tensor->storage_bytes : Bytes();
  };
  const BoundTensor* first = nullptr;
  const BoundTensor* output = nullptr;
  Bytes results;
  for_each_value(call.body.arguments_of(call.node), [&](ValueId value) { note(value, first); });
  for (ValueId result : call.body.results_of(call.node)) results += note(result, output);
  if (!is_sized) return Bytes::unknown();
  if (first == nullptr || output == nullptr || output->elements == 0) return {};
  return call.traits.workspace_rule({call, *first, *output, results, attention});
}

}  // namespace fxfit
