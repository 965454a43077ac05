#include "analysis/attention/attention_shape.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <limits>

#include "fxfit/core/text.h"

namespace fxfit {
namespace {

using Size = std::optional<int64_t>;

// The order of a tensor's dimensions, in torch_npu's letters: Batch, Sequence, Number of heads, head size D, H for
// N and D together, and T for packed sequences.
using Layout = std::string_view;

// Reads one attention call's arguments, whichever operator it is.
class AttentionCall {
 public:
  AttentionCall(const Graph& graph, const BoundSizes& sizes, CallArguments arguments)
      : graph_(&graph), sizes_(&sizes), arguments_(arguments) {}

  // Operators spell one parameter in several ways, so the first that was given counts.
  [[nodiscard]] ValueId tensor(std::initializer_list<std::string_view> spellings) const {
    for (std::string_view parameter : spellings) {
      const Argument* argument = arguments_.find(parameter);
      if (argument == nullptr || argument->kind != ArgumentKind::kValue) continue;
      if (graph_->values[argument->value()].kind != ValueKind::kScalar) return argument->value();
    }
    return {};
  }

  [[nodiscard]] Size integer(std::string_view parameter) const { return integer(arguments_.find(parameter)); }

  [[nodiscard]] Size integer(const Argument* argument) const {
    if (argument == nullptr) return std::nullopt;
    if (argument->kind == ArgumentKind::kValue) return (*sizes_)[graph_->values[argument->value()].scalar];
    const bool is_integer = argument->kind == ArgumentKind::kInteger || argument->kind == ArgumentKind::kBool;
    return is_integer ? Size(argument->integer()) : std::nullopt;
  }

  [[nodiscard]] bool flag(std::string_view parameter) const { return integer(parameter).value_or(0) != 0; }

  [[nodiscard]] std::string_view text(std::string_view parameter) const {
    const Argument* argument = arguments_.find(parameter);
    return argument != nullptr && argument->kind == ArgumentKind::kText ? graph_->strings[argument->text()] : "";
  }

  [[nodiscard]] std::span<const Argument> list(std::string_view parameter) const {
    const Argument* argument = arguments_.find(parameter);
    return argument != nullptr ? argument->contents() : std::span<const Argument>();
  }

  [[nodiscard]] size_t rank(ValueId tensor) const { return dimensions(tensor).size(); }

  // Layouts line up with a tensor's last dimensions.
  [[nodiscard]] Size size(ValueId tensor, Layout layout, char letter) const {
    const size_t at = layout.find(letter);
    if (at == Layout::npos || layout.size() - at > rank(tensor)) return std::nullopt;
    return (*sizes_)[dimensions(tensor)[rank(tensor) - (layout.size() - at)]];
  }

  [[nodiscard]] Size leading_product(ValueId tensor, size_t count) const {
    int64_t product = 1;
    for (ExprId dimension : dimensions(tensor).first(count)) {
      const Size size = (*sizes_)[dimension];
      if (!size) return std::nullopt;
      product = checked_mul(product, *size);
    }
    return product;
  }

 private:
  [[nodiscard]] std::span<const ExprId> dimensions(ValueId tensor) const {
    const TypeId type = tensor ? graph_->values[tensor].type : TypeId();
    return type ? graph_->sizes_of(type) : std::span<const ExprId>();
  }

  const Graph* graph_;
  const BoundSizes* sizes_;
  CallArguments arguments_;
};

Size quotient(Size whole, Size parts) { return whole && parts && *parts > 0 ? Size(*whole / *parts) : std::nullopt; }

// `heads` is for a layout that has the heads folded into H.
AttentionShape read_layout(const AttentionCall& call, Layout layout, Size heads = {}) {
  const ValueId query = call.tensor({"query"});
  const ValueId key = call.tensor({"key"});
  AttentionShape shape{.batch = call.size(query, layout, 'B'),
                       .query_heads = call.size(query, layout, 'N'),
                       .key_heads = call.size(key, layout, 'N'),
                       .query_length = call.size(query, layout, 'S'),
                       .key_length = call.size(key, layout, 'S'),
                       .head_size = call.size(query, layout, 'D'),
                       .is_causal = call.flag("is_causal"),
                       .query = query,
                       .mask = call.tensor({"attn_mask", "attn_bias", "bias", "atten_mask"})};
  if (layout.find('H') != Layout::npos) {
    shape.query_heads = heads;
    shape.head_size = quotient(call.size(query, layout, 'H'), heads);
    shape.key_heads = quotient(call.size(key, layout, 'H'), shape.head_size);
  }
  return shape;
}

// Any number of batch dimensions may lead, and a tensor of under four dimensions has one head.
AttentionShape read_scaled_dot_product(const AttentionCall& call) {
  AttentionShape shape = read_layout(call, "NSD");
  const size_t rank = call.rank(shape.query);
  if (rank < 2) return shape;
  const bool has_heads = rank > 3 || (rank == 3 && call.flag("enable_gqa"));
  if (!has_heads) shape.query_heads = shape.key_heads = 1;
  shape.batch = call.leading_product(shape.query, rank - (has_heads ? 3 : 2));
  return shape;
}

// The offsets of packed sequences are one more than the sequences.
void unpack(const AttentionCall& call, ValueId offsets, Size longest_query, Size longest_key, AttentionShape& shape) {
  const Size count = call.size(offsets, "B", 'B');
  if (!offsets || count == 0) return;
  shape.batch = count ? Size(*count - 1) : std::nullopt;
  shape.query_length = longest_query;
  shape.key_length = longest_key;
}

AttentionShape read_dense_or_packed(const AttentionCall& call, Layout dense) {
  if (call.rank(call.tensor({"query"})) != 3) return read_layout(call, dense);
  AttentionShape shape = read_layout(call, "TND");
  unpack(call, call.tensor({"cum_seq_q"}), call.integer("max_q"), call.integer("max_k"), shape);
  return shape;
}

AttentionShape read_cudnn(const AttentionCall& call) { return read_dense_or_packed(call, "BNSD"); }

AttentionShape read_flash(const AttentionCall& call) {
  AttentionShape shape = read_dense_or_packed(call, "BSND");
  shape.window = std::max<int64_t>(call.integer("window_size_left").value_or(0), 0);
  shape.is_causal = shape.is_causal || call.integer("window_size_right") == 0;
  return shape;
}

AttentionShape read_efficient(const AttentionCall& call) {
  AttentionShape shape = read_layout(call, "BSND");
  unpack(call, call.tensor({"cu_seqlens_q"}), call.integer("max_seqlen_q"), call.integer("max_seqlen_k"), shape);
  shape.window = std::max<int64_t>(call.integer("window_size").value_or(0), 0);
  shape.is_causal = call.flag("custom_mask_type");
  return shape;
}

// torch_npu lists where each packed sequence ends.
Size longest_sequence(const AttentionCall& call, std::span<const Argument> ends) {
  Size longest;
  int64_t start = 0;
  for (const Argument& entry : ends) {
    const Size end = call.integer(&entry);
    if (!end) return std::nullopt;
    longest = std::max(longest.value_or(0), checked_sub(*end, start));
    start = *end;
  }
  return longest;
}

AttentionShape read_npu(const AttentionCall& call) {
  enum SparseMode : uint8_t { kDefault = 0, kCausalFromTopLeft = 2, kCausalFromBottomRight = 3, kBand = 4 };
  constexpr int64_t kUnlimitedTokens = std::numeric_limits<int32_t>::max();

  const Layout layout = call.text("input_layout");
  AttentionShape shape = read_layout(call, layout, call.integer("head_num"));
  if (const std::span<const Argument> ends = call.list("actual_seq_qlen"); layout == "TND" && !ends.empty()) {
    shape.batch = static_cast<int64_t>(ends.size());
    shape.query_length = longest_sequence(call, ends);
    shape.key_length = longest_sequence(call, call.list("actual_seq_kvlen"));
  }
  if (!shape.mask) return shape;  // The kernel then ignores its sparse mode.

  const int64_t mode = call.integer("sparse_mode").value_or(kDefault);
  const bool is_banded = mode == kDefault || mode == kBand;
  shape.is_causal =
      is_banded ? call.integer("next_tockens") == 0 : mode == kCausalFromTopLeft || mode == kCausalFromBottomRight;
  // Callers say "no window" with any large number.
  const int64_t behind = call.integer("pre_tockens").value_or(kUnlimitedTokens);
  if (is_banded && behind > 0 && behind < shape.key_length.value_or(kUnlimitedTokens)) shape.window = behind;
  return shape;
}

AttentionShape read_onnx(const AttentionCall& call) {
  const bool has_folded_heads = call.rank(call.tensor({"query"})) == 3;
  AttentionShape shape = read_layout(call, has_folded_heads ? "BSH" : "BNSD", call.integer("q_num_heads"));
  if (const ValueId past = call.tensor({"past_key"})) {
    const Size cached = call.size(past, "BNSD", 'S');
    shape.key_length = cached && shape.key_length ? Size(checked_add(*cached, *shape.key_length)) : std::nullopt;
  }
  return shape;
}

struct AttentionOperator {
  std::string_view prefix;  // Covers the backward operator, later versions and every overload.
  AttentionShape (*read)(const AttentionCall&);
  std::string_view parameters = {};  // The positional ones, of an operator that PyTorch's table lacks.
};

constexpr auto kAttentionOperators = std::to_array<AttentionOperator>({
    {"aten.scaled_dot_product_attention", read_scaled_dot_product},
    {"aten._scaled_dot_product_", read_scaled_dot_product},
    {"aten._flash_attention_", read_flash},
    {"aten._efficient_attention_", read_efficient},
    {"aten._cudnn_attention_", read_cudnn},
    {"npu.npu_fusion_attention_grad", read_npu, "query,key,value,dy,head_num,input_layout"},
    {"npu.npu_fusion_attention", read_npu,
     "query,key,value,head_num,input_layout,pse,padding_mask,atten_mask,scale,keep_prob,pre_tockens,next_tockens,"
     "inner_precise,prefix,actual_seq_qlen,actual_seq_kvlen,sparse_mode"},
    {"onnx.Attention", read_onnx, "query,key,value,attn_mask,past_key"},
});

}  // namespace

std::optional<AttentionShape> attention_shape(const Graph& graph, const BoundSizes& sizes, const Body& body,
                                              const Node& node, const OperatorInfo* info) {
  const std::string_view name = graph.name_of(node.op);
  for (const AttentionOperator& op : kAttentionOperators) {
    if (!name.starts_with(op.prefix)) continue;
    const OperatorInfo declared{.parameters = split(op.parameters, ',')};
    return op.read(AttentionCall(graph, sizes, CallArguments(graph, body, node, info != nullptr ? info : &declared)));
  }
  return std::nullopt;
}

}  // namespace fxfit
