#include "analysis/workspace/workspace.h"

#include <gtest/gtest.h>

#include <string>

#include "analysis/workspace/last_call.h"

namespace fxfit::test {
namespace {

Bytes workspace_of(const std::string& text, AttentionKernel attention = AttentionKernel::kFlash) {
  return last_call(text, {.attention = attention}).bytes;
}

Bytes cpu_workspace_of(const std::string& text) { return last_call(text, on(Backend::kCpu)).bytes; }

constexpr int64_t kRows = int64_t{2} * 4 * 128;
constexpr int64_t kScores = kRows * 256;

std::string attention(const std::string& arguments, const std::string& dtype = "f32") {
  return "q: " + dtype + "[2,4,128,16]; k: " + dtype + "[2,4,256,16]; wide: " + dtype +
         "[2,4,256,32]; mask: bool[2,1,128,256]; y: " + dtype +
         "[2,4,128,16] = aten.scaled_dot_product_attention.default(q, k, " + arguments + ")";
}

TEST(Workspace, FlashAttentionKeepsRowSumsAndACopyOfABoolMask) {
  EXPECT_EQ(workspace_of(attention("k", "bf16")), floats(kRows));
  EXPECT_EQ(workspace_of(attention("k, mask", "bf16")), floats(kRows) + Bytes(2) * 2 * 128 * 256);
}

TEST(Workspace, MathAttentionHoldsTheScoresTwiceAndMarksThem) {
  // The scaled query is as large as the result, which does not exist yet.
  EXPECT_EQ(workspace_of(attention("k"), AttentionKernel::kMath), floats(2 * kScores) + Bytes(kScores + kRows));
}

TEST(Workspace, MathAttentionWorksInFloat32) {
  const Bytes converted = floats(kRows * 16) + floats(int64_t{2} * 4 * 256 * 16) * 2;
  EXPECT_EQ(workspace_of(attention("k", "bf16"), AttentionKernel::kMath),
            workspace_of(attention("k"), AttentionKernel::kMath) + converted + Bytes(kRows * 16 * 2));
}

TEST(Workspace, OnlyTheCpuLacksAFusedKernelForWiderValues) {
  EXPECT_EQ(workspace_of(attention("wide")), floats(kRows));
  EXPECT_GT(cpu_workspace_of(attention("wide")).at_least(), floats(2 * kScores).at_least());
}

TEST(Workspace, LinearCopiesAnInputThatDoesNotFold) {
  const std::string call = "; weight w: f32[16,8]; y: f32[2,3,16] = aten.linear.default(x, w)";
  EXPECT_EQ(workspace_of("x: f32[2,3,8]" + call), Bytes());
  EXPECT_EQ(workspace_of("x: f32[2,3,8/48,16,1]" + call), Bytes());
  EXPECT_EQ(workspace_of("x: f32[2,3,8/8,16,1]" + call), floats(48));
  EXPECT_EQ(workspace_of("x: f32[2,3,8/48,16,2]" + call), floats(48));
}

TEST(Workspace, MatmulExpandsABatchThatItBroadcastsInPart) {
  const std::string call = "; a: f32[2,4,3,5]; y: f32[2,4,3,7] = aten.matmul.default(a, b)";
  EXPECT_EQ(workspace_of("b: f32[2,4,5,7]" + call), Bytes());
  EXPECT_EQ(workspace_of("b: f32[5,7]" + call), Bytes());
  EXPECT_EQ(workspace_of("b: f32[2,1,5,7]" + call), floats(280));
}

TEST(Workspace, TheCpuCopiesABatchOneMatrixAtATime) {
  const std::string text = "a: f32[4,3,5/30,10,2]; b: f32[4,5,7]; y: f32[4,3,7] = aten.bmm.default(a, b)";
  EXPECT_EQ(workspace_of(text), floats(60));
  EXPECT_EQ(cpu_workspace_of(text), floats(15));
}

TEST(Workspace, ConvolutionReordersOrUnfolds) {
  const auto text = [](const std::string& batch) {
    return "x: f32[" + batch + ",16,10,10]; weight w: f32[8,16,3,3]; y: f32[" + batch +
           ",8,8,8] = aten.conv2d.default(x, w)";
  };
  EXPECT_EQ(cpu_workspace_of(text("1")), floats(16) * 9 * 64);
  EXPECT_EQ(cpu_workspace_of(text("2")), floats(3200 + 1152));
  EXPECT_EQ(workspace_of(text("2")), floats(3200 + 1152 + 1024));
}

TEST(Workspace, OperandsAreConvertedToTheirCommonType) {
  const std::string operands = "h: bf16[100]; f: f32[100]; c: bool[100]; ";
  EXPECT_EQ(workspace_of(operands + "y: f32[100] = aten.add.Tensor(f, f)"), Bytes());
  EXPECT_EQ(workspace_of(operands + "y: f32[100] = aten.add.Tensor(h, f)"), floats(100));
  EXPECT_EQ(workspace_of(operands + "y: bf16[100] = aten.add_.Tensor(h, f)"), floats(200));
  EXPECT_EQ(workspace_of(operands + "y: bool[100] = aten.lt.Tensor(h, f)"), floats(100));
  EXPECT_EQ(workspace_of(operands + "y: f32[100] = aten.where.self(c, f, f)"), Bytes());
}

TEST(Workspace, CrossEntropyHoldsTheLogOfTheSoftmax) {
  EXPECT_EQ(workspace_of("x: f32[8,100]; t: i64[8]; y: f32[] = aten.cross_entropy_loss.default(x, t)"), floats(800));
}

TEST(Workspace, IsUnknownWhereASizeIs) {
  EXPECT_FALSE(workspace_of("x: f32[4,n]; w: f32[n,4]; y: f32[4,4] = aten.matmul.default(x, w)").known());
}

bool is_modelled(const std::string& call, Backend backend = Backend::kCpu) {
  return last_call("x: f32[8,8]; h: bf16[8,8]; gaps: f32[8,8/16,2]; y: f32[8,8] = " + call, on(backend)).is_modelled;
}

TEST(Workspace, AnOperatorWithNoRuleIsUnmodelledUnlessItWasMeasuredToNeedNone) {
  for (const char* op : {"aten.cdist", "aten.linalg_svd", "aten.fft_rfft", "aten.convolution_backward", "aten.median",
                         "aten.not_invented_yet", "custom.relu"}) {
    EXPECT_FALSE(is_modelled(op + std::string(".default(x)"))) << op;
  }
  for (const char* op : {"aten.relu", "aten.t", "aten.amax", "aten.flip", "aten.linalg_vector_norm"}) {
    EXPECT_TRUE(is_modelled(op + std::string(".default(x)"))) << op;
  }
}

TEST(Workspace, ARuleSaysWhichCallsItDoesNotCover) {
  EXPECT_TRUE(is_modelled("aten.linalg_norm.default(x)"));
  EXPECT_TRUE(is_modelled("aten.linalg_norm.default(x, 2, [1])"));
  EXPECT_FALSE(is_modelled("aten.linalg_norm.default(x, 2)"));
}

TEST(Workspace, MaskedSelectSumsAMaskThatItBroadcasts) {
  EXPECT_EQ(workspace_of("x: f32[10,10]; m: bool[10]; y: f32[100] = aten.masked_select.default(x, m)"), Bytes(1600));
}

TEST(Workspace, AMeasurementHoldsOnlyForOperandsLikeItsSamples) {
  EXPECT_TRUE(is_modelled("aten.inner.default(x, x)"));
  EXPECT_FALSE(is_modelled("aten.inner.default(x, gaps)"));
  EXPECT_FALSE(is_modelled("aten.inner.default(x, h)"));
}

TEST(Workspace, ACompositeOperatorMayComputeItsOutArgumentElsewhere) {
  EXPECT_TRUE(is_modelled("aten.add.out(x, x, out=gaps)"));
  EXPECT_FALSE(is_modelled("aten.inner.out(x, x, out=gaps)"));
}

TEST(Workspace, AnOutArgumentKeepsItsOldStorageWhileItGrows) {
  EXPECT_EQ(workspace_of("x: f32[100]; o: f32[10]; y: f32[100] = aten.add.out(x, x, out=o)"), floats(10));
  EXPECT_EQ(workspace_of("x: f32[100]; o: f32[100]; y: f32[100] = aten.add.out(x, x, out=o)"), Bytes());
}

TEST(Workspace, IndexingWidensIndicesAndFindsAMasksPositions) {
  EXPECT_EQ(workspace_of("x: f32[9]; i: i64[100]; y: f32[100] = aten.index.Tensor(x, [i])"), Bytes());
  EXPECT_EQ(workspace_of("x: f32[9]; i: int32[100]; y: f32[100] = aten.index.Tensor(x, [i])"), Bytes(800));
  const std::string put = "; x: f32[10,10]; m: bool[10,10]; y: f32[10,10] = aten.index_put_.default(x, [m], v)";
  EXPECT_EQ(workspace_of("v: f32[50]" + put), Bytes(1600));
  EXPECT_EQ(workspace_of("v: f32[]" + put), Bytes());
}

}  // namespace
}  // namespace fxfit::test
