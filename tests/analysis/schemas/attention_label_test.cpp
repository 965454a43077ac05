#include <gmock/gmock.h>

#include "analysis/loose_calls.h"
#include "analysis/schemas/schemas.h"

namespace fxfit {
namespace {

constexpr std::string_view kSdpa = "aten.scaled_dot_product_attention.default";

class AttentionLabel : public testing::Test, public test::LooseCalls {
 protected:
  std::string first_label() { return summarize_schemas(graph, bind(), SchemaKeyKind::kExact).entries.at(0).label; }

  std::string label(std::string_view op, const std::vector<Entries>& arguments) {
    graph.main = {};
    call(op, arguments);
    return first_label();
  }

  std::string npu_label(std::string_view layout, Argument q, Argument k, const std::vector<Entries>& keywords = {}) {
    std::vector<Entries> arguments = {q, k, k, 8, text(layout)};
    arguments.insert(arguments.end(), keywords.begin(), keywords.end());
    std::string forward = label("npu.npu_fusion_attention.default", arguments);
    arguments.insert(arguments.begin() + 3, q);
    EXPECT_EQ(label("npu.npu_fusion_attention_grad.default", arguments), forward);
    return forward;
  }

  const Argument q_ = tensor({3, 8, 5, 16});
  const Argument k_ = tensor({3, 2, 7, 16});
  const Argument sequence_first_q_ = tensor({3, 5, 8, 16});
  const Argument sequence_first_k_ = tensor({3, 7, 2, 16});
  const Argument mask_ = tensor({5, 7}, {}, "bool");
};

TEST_F(AttentionLabel, EndsInTheKindOfMasking) {
  EXPECT_EQ(label(kSdpa, {q_, k_, k_, kNone}), "B3 Hq8 Hkv2 Q5 K7 D16 N");
  EXPECT_EQ(label(kSdpa, {q_, k_, k_, mask_}), "B3 Hq8 Hkv2 Q5 K7 D16 M");
  EXPECT_EQ(label(kSdpa, {q_, k_, k_, kNone, 0.0, true}), "B3 Hq8 Hkv2 Q5 K7 D16 C");
  EXPECT_EQ(label("aten.bmm.default", {q_, k_}), "");
}

TEST_F(AttentionLabel, TakesAnyNumberOfBatchDimensions) {
  const auto self_attention = [&](Argument x) { return label(kSdpa, {x, x, x}); };
  EXPECT_EQ(self_attention(tensor({5, 16})), "B1 Hq1 Hkv1 Q5 K5 D16 N");
  EXPECT_EQ(self_attention(tensor({3, 5, 16})), "B3 Hq1 Hkv1 Q5 K5 D16 N");
  EXPECT_EQ(self_attention(tensor({2, 3, 4, 5, 16})), "B6 Hq4 Hkv4 Q5 K5 D16 N");
  const Argument k = tensor({2, 7, 16});
  EXPECT_EQ(label(kSdpa, {tensor({8, 5, 16}), k, k, named("enable_gqa", true)}), "B1 Hq8 Hkv2 Q5 K7 D16 N");
}

TEST_F(AttentionLabel, MarksWhatIsUnknown) {
  const ExprId two = builder.integer(2);
  EXPECT_EQ(label(kSdpa, {symbolic_tensor({two, two, builder.symbol("u0"), two}), k_}), "B2 Hq2 Hkv2 Q? K7 D2 N");
  EXPECT_EQ(label(kSdpa, {value({}), 3}), "B? Hq? Hkv? Q? K? D? N");
  EXPECT_EQ(label("onnx.Attention", {tensor({1, 2, 0}), k_, named("q_num_heads", 0)}), "B1 Hq0 Hkv? Q2 K7 D? N");
}

TEST_F(AttentionLabel, BackwardKernelsReadTheSameParameters) {
  for (std::string_view op :
       {"aten._scaled_dot_product_flash_attention_backward.default",
        "aten._scaled_dot_product_efficient_attention_backward.default",
        "aten._scaled_dot_product_cudnn_attention_backward.default", "aten._cudnn_attention_backward.default"}) {
    EXPECT_EQ(label(op, {q_, q_, k_, k_, named("is_causal", true)}), "B3 Hq8 Hkv2 Q5 K7 D16 C") << op;
  }
}

TEST_F(AttentionLabel, LowLevelKernelsPutTheSequenceFirstAndHaveWindows) {
  const Argument q = sequence_first_q_;
  const Argument k = sequence_first_k_;
  EXPECT_EQ(label("aten._flash_attention_forward.default", {q, k, k, named("window_size_left", -1)}),
            "B3 Hq8 Hkv2 Q5 K7 D16 N");
  EXPECT_EQ(label("aten._flash_attention_backward.default",
                  {q, q, k, k, named("window_size_left", 4), named("window_size_right", 0)}),
            "B3 Hq8 Hkv2 Q5 K7 D16 W4 C");
  EXPECT_EQ(label("aten._efficient_attention_forward.default",
                  {q, k, k, named("custom_mask_type", 2), named("window_size", 4)}),
            "B3 Hq8 Hkv2 Q5 K7 D16 W4 C");
}

TEST_F(AttentionLabel, PackedSequencesGiveTheirCountAndTheLongest) {
  const Argument q = tensor({12, 8, 16});
  const Argument k = tensor({15, 2, 16});
  const Argument offsets = tensor({4}, {}, "int32");
  EXPECT_EQ(label("aten._flash_attention_forward.default", {q, k, k, offsets, offsets, 5, 7}),
            "B3 Hq8 Hkv2 Q5 K7 D16 N");
  EXPECT_EQ(
      npu_label("TND", q, k, {named("actual_seq_qlen", list({4, 9, 12})), named("actual_seq_kvlen", list({7, 9, 15}))}),
      "B3 Hq8 Hkv2 Q5 K7 D16 N");
}

TEST_F(AttentionLabel, ReadsEachNpuLayout) {
  EXPECT_EQ(npu_label("BNSD", q_, k_), "B3 Hq8 Hkv2 Q5 K7 D16 N");
  EXPECT_EQ(npu_label("BSND", sequence_first_q_, sequence_first_k_), "B3 Hq8 Hkv2 Q5 K7 D16 N");
  EXPECT_EQ(npu_label("BSH", tensor({3, 5, 128}), tensor({3, 7, 32})), "B3 Hq8 Hkv2 Q5 K7 D16 N");
  EXPECT_EQ(npu_label("SBH", tensor({5, 3, 128}), tensor({7, 3, 32})), "B3 Hq8 Hkv2 Q5 K7 D16 N");
}

TEST_F(AttentionLabel, ReadsNpuSparseModes) {
  const auto masking = [&](int mode, int behind, int ahead) {
    return npu_label("BNSD", q_, k_,
                     {named("atten_mask", mask_), named("sparse_mode", mode), named("pre_tockens", behind),
                      named("next_tockens", ahead)})
        .substr(std::string_view("B3 Hq8 Hkv2 Q5 K7 D16 ").size());
  };
  EXPECT_EQ(masking(0, 65536, 65536), "M");
  EXPECT_EQ(masking(0, 65536, 0), "C");
  EXPECT_EQ(masking(1, 4, 0), "M");
  EXPECT_EQ(masking(3, 4, 65536), "C");
  EXPECT_EQ(masking(4, 4, 0), "W4 C");
}

TEST_F(AttentionLabel, OnnxCountsThePast) {
  const Argument k = tensor({3, 7, 32});
  EXPECT_EQ(label("onnx.Attention", {q_, k_, k_, kNone, k_, k_, named("is_causal", 1)}), "B3 Hq8 Hkv2 Q5 K14 D16 C");
  EXPECT_EQ(label("onnx.Attention", {tensor({3, 5, 128}), k, k, mask_, named("q_num_heads", 8)}),
            "B3 Hq8 Hkv2 Q5 K7 D16 M");
}

TEST_F(AttentionLabel, TakesTheWindowOfAnEnclosingModule) {
  const CallId layer = graph.calls.add({graph.modules.add({.attention_window = 4})});
  call(kSdpa, {q_, k_, k_, mask_}).call = graph.calls.add({graph.modules.add({}), layer});
  EXPECT_EQ(first_label(), "B3 Hq8 Hkv2 Q5 K7 D16 W4 M");
  call(kSdpa, {q_, k_, k_, mask_});
  EXPECT_EQ(first_label(), "B3 Hq8 Hkv2 Q5 K7 D16 M | B3 Hq8 Hkv2 Q5 K7 D16 W4 M");
}

}  // namespace
}  // namespace fxfit
