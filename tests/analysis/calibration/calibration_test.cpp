#include <gmock/gmock.h>

#include "analysis/checked_graphs.h"
#include "support/errors.h"

namespace fxfit::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int64_t kFloat = 4;
constexpr int64_t kHalf = 2;

constexpr int64_t hessian(int64_t inputs) { return kFloat * inputs * inputs; }

Settings calibrating(Calibration method, Names ignore = {"lm_head"}) {
  return {.calibration = method, .samples = 5, .ignore = std::move(ignore)};
}

// Batches of 2, and two Linears: `hidden` to `width` and back.
std::string mlp(int64_t length, int64_t hidden, int64_t width) {
  return fmt::format(R"(weight u: f16[{2},{1}]; weight d: f16[{1},{2}]; x: f16[2,{0},{1}]
    a: f16[2,{0},{2}] = aten.linear.default(x, u) @ mlp:MLP/mlp.up:Linear
    y: f16[2,{0},{1}] = aten.linear.default(a, d) @ mlp:MLP/mlp.down:Linear
    return y)",
                     length, hidden, width);
}

void expect_moment(const GraphResult& result, Phase phase, std::string_view linear, int64_t beyond_weights) {
  const DeviceSplit& device = result.subgraphs.back().device;
  EXPECT_EQ(device.phase, phase);
  EXPECT_EQ(result.strings[device.linear], linear);
  EXPECT_EQ(device.total(), result.weight_bytes + Bytes(beyond_weights));
}

TEST(Gptq, SolvesAWideInputWithThreeHessians) {
  const int64_t weight = kFloat * 16 * 1000;
  expect_moment(check(mlp(1, 16, 1000), calibrating(Calibration::kGptq)), Phase::kSolving, "mlp.down",
                3 * hessian(1000) + 2 * weight + int64_t{2048} * 16);
}

TEST(Gptq, SolvesAWideOutputWithThreeWeightsWhileLaterHessiansWait) {
  const int64_t weight = kFloat * 16 * 100;
  expect_moment(check(mlp(1, 16, 100), calibrating(Calibration::kGptq)), Phase::kSolving, "mlp.up",
                2 * hessian(16) + 3 * weight + int64_t{2048} * 100 + hessian(100));
}

TEST(Gptq, CollectsLongInputsAsTwoFloatCopies) {
  const int64_t rows = 2000;
  const int64_t live = kHalf * rows * (16 + 100 + 16);
  expect_moment(check(mlp(1000, 16, 100), calibrating(Calibration::kGptq)), Phase::kCollecting, "mlp.down",
                hessian(16) + hessian(100) + live + 8 * rows * 100);
}

TEST(Gptq, CollectsShortInputsBesideASecondHessian) {
  const GraphResult result = check(R"(weight w: f32[1,100]; x: f32[2,100]; ballast: f32[100000]
    y: f32[2,1] = aten.linear.default(x, w) @ up:Linear)",
                                   calibrating(Calibration::kGptq));
  expect_moment(result, Phase::kCollecting, "up", 2 * hessian(100) + kFloat * (200 + 100000 + 2) + kFloat * 200);
}

TEST(Gptq, RunsWithAllHessiansUnlessTheyAreOffloaded) {
  const std::string text = mlp(1, 16, 100) + "; big: f32[1000000] = test.op.default(y)";
  const int64_t live = kHalf * 2 * (16 + 16) + kFloat * 1000000;
  Settings settings = calibrating(Calibration::kGptq);
  const GraphResult kept = check(text, settings);
  expect_moment(kept, Phase::kRunning, "", hessian(16) + hessian(100) + live);

  settings.offload_hessians = true;
  const GraphResult offloaded = check(text, settings);
  expect_moment(offloaded, Phase::kRunning, "", live);
  EXPECT_EQ(offloaded.subgraphs[0].host_bytes, kept.subgraphs[0].host_bytes + Bytes(hessian(16) + hessian(100)));
}

TEST(SparseGpt, SolvesWithOneCopyFewerOfEach) {
  expect_moment(check(mlp(1, 16, 1000), calibrating(Calibration::kSparseGpt)), Phase::kSolving, "mlp.down",
                2 * hessian(1000) + kFloat * 16 * 1000 + int64_t{2048} * 16);
  expect_moment(check(mlp(1, 16, 100), calibrating(Calibration::kSparseGpt)), Phase::kSolving, "mlp.up",
                hessian(16) + 2 * kFloat * 16 * 100 + int64_t{2048} * 100 + hessian(100));
}

TEST(HostCache, HoldsEveryBatchAtTheWiderCut) {
  Settings settings = calibrating(Calibration::kGptq);
  settings.targets = {"Linear"};
  const GraphResult result = check(mlp(10, 16, 100), settings);
  const int64_t batches = 3;
  EXPECT_EQ(result.subgraphs.at(0).host_cache_bytes, Bytes(batches * kHalf * 20 * 16));
  EXPECT_EQ(result.subgraphs.at(1).host_cache_bytes, Bytes(batches * kHalf * 20 * 100));
  EXPECT_EQ(result.subgraphs.at(2).host_bytes, result.weight_bytes + Bytes(batches * kHalf * 20 * 100));
}

Bytes statistics(std::string_view text, const Settings& settings = calibrating(Calibration::kGptq)) {
  Bytes total;
  for (const SubgraphResult& subgraph : check(text, settings).subgraphs) total += subgraph.statistics_bytes;
  return total;
}

TEST(Linears, CountWhateverOperatorsTheyBecame) {
  for (const char* operators : {
           "t: f32[8,4/1,8] = aten.t.default(w) @ up:Linear; y: f32[2,4] = aten.mm.default(x, t) @ up:Linear",
           "t: f32[8,4/1,8] = aten.t.default(w) @ up:Linear; y: f32[2,4] = aten.addmm.default(b, x, t) @ up:Linear",
           "t: f32[8,4/1,8] = aten.t.default(w) @ up:Linear; y: f32[2,4] = test.quantized.default(t, x) @ up:Linear",
           "t: f32[8,2/1,8] = aten.t.default(x) @ up:Linear; z: f32[4,2] = aten.mm.default(w, t) @ up:Linear;"
           "y: f32[2,4/1,2] = aten.t.default(z) @ up:Linear",
           "weight p: f32[4,1]; weight q: f32[1,8]; m: f32[4,8] = aten.mm.default(p, q) @ up:LoraLinear;"
           "y: f32[2,4] = aten.linear.default(x, m) @ up:LoraLinear",
           "y: f32[2,4] = aten.linear.default(x, w) @ up:Linear; z: f32[2,4] = aten.linear.default(x, w) @ up#2:Linear",
           "weight q: f32[2,3,8]; y: f32[2,3,4] = aten.linear.default(q, w) @ up:Linear",
       }) {
    EXPECT_EQ(statistics(std::string("weight w: f32[4,8]; weight b: f32[4]; x: f32[2,8];") + operators),
              Bytes(hessian(8)))
        << operators;
  }
}

TEST(Linears, NoneIsAnErrorAndIgnoredOnesAreLeftOut) {
  EXPECT_THAT(
      error_from([] { statistics("weight w: f32[4,8]; x: f32[2,8]; y: f32[2,4] = aten.linear.default(x, w)"); }),
      HasSubstr("no module of class Linear"));
  const std::string text = mlp(1, 16, 100);
  EXPECT_EQ(statistics(text, calibrating(Calibration::kGptq, {"re:.*down"})), Bytes(hessian(16)));
  EXPECT_THAT(error_from([&] { statistics(text, calibrating(Calibration::kGptq, {"Linear"})); }),
              HasSubstr("are ignored"));
  EXPECT_THAT(check(text, calibrating(Calibration::kGptq, {"down"})).warnings,
              testing::Contains(HasSubstr("--ignore 'down' leaves out no Linear")));
}

TEST(OutputHead, GivesNoLogitsButItsWeightsCount) {
  const auto with_last = [](std::string_view module, int embedded, Calibration method) {
    return check(fmt::format(R"(weight e: f32[{1},4]; weight w: f32[4,4]; weight h: f32[1000,4]; ids: i64[1,2]
      x: f32[1,2,4] = aten.embedding.default(e, ids)
      y: f32[1,2,4] = aten.linear.default(x, w) @ up:Linear
      logits: f32[1,2,1000] = aten.linear.default(y, h) @ {0}:Linear
      scaled: f32[1,2,1000] = aten.tanh.default(logits)
      return scaled)",
                             module, embedded),
                 calibrating(method));
  };
  const Bytes without_logits(16 + 32 + 32);
  const Bytes with_logits(16 + 2 * kFloat * 2000);
  EXPECT_EQ(with_last("lm_head", 10, Calibration::kGptq).peak_activation_bytes, without_logits);
  EXPECT_EQ(with_last("decoder", 1000, Calibration::kGptq).peak_activation_bytes, without_logits);
  EXPECT_EQ(with_last("decoder", 10, Calibration::kGptq).peak_activation_bytes, with_logits);
  EXPECT_EQ(with_last("lm_head", 10, Calibration::kNone).peak_activation_bytes, with_logits);
  EXPECT_EQ(with_last("lm_head", 10, Calibration::kGptq).weight_bytes, Bytes(kFloat * (40 + 16 + 4000)));
}

// Batches of 2 by 10, d = 16 and I = 100.
std::string decoder_layer(int64_t value_width) {
  return fmt::format(R"(weight wq: f16[16,16]; weight wv: f16[{0},16]; weight wo: f16[16,16]
    weight wg: f16[100,16]; weight wu: f16[100,16]; weight wd: f16[16,100]; x: f16[2,10,16]
    q: f16[2,10,16] = aten.linear.default(x, wq) @ attn:SelfAttention/attn.q:Linear
    v: f16[2,10,{0}] = aten.linear.default(x, wv) @ attn:SelfAttention/attn.v:Linear
    s: f16[2,10,16] = test.attend.default(q, v) @ attn:SelfAttention
    o: f16[2,10,16] = aten.linear.default(s, wo) @ attn:SelfAttention/attn.o:Linear
    g: f16[2,10,100] = aten.linear.default(o, wg) @ mlp:MLP/mlp.gate:Linear
    u: f16[2,10,100] = aten.linear.default(o, wu) @ mlp:MLP/mlp.up:Linear
    m: f16[2,10,100] = aten.mul.Tensor(g, u) @ mlp:MLP
    y: f16[2,10,16] = aten.linear.default(m, wd) @ mlp:MLP/mlp.down:Linear)",
                     value_width);
}

constexpr int64_t kAllTokens = int64_t{5} * 10;

TEST(Awq, CachesEachSmoothedInputAndSkipsTheProjectionAfterGroupedAttention) {
  EXPECT_EQ(statistics(decoder_layer(4), calibrating(Calibration::kAwq)), Bytes(kAllTokens * kHalf * (2 * 16 + 100)));
  EXPECT_EQ(statistics(decoder_layer(16), calibrating(Calibration::kAwq)), Bytes(kAllTokens * kHalf * (3 * 16 + 100)));
}

TEST(Awq, StillCachesForAnIgnoredLinearBesideAQuantizedOne) {
  EXPECT_EQ(statistics(decoder_layer(4), calibrating(Calibration::kAwq, {"mlp.down"})),
            Bytes(kAllTokens * kHalf * (2 * 16 + 100)));
  EXPECT_EQ(statistics(decoder_layer(4), calibrating(Calibration::kAwq, {"re:mlp"})), Bytes(kAllTokens * kHalf * 16));
}

TEST(Awq, SearchesWithTwoOutputsAndACloneOfTheWeights) {
  const GraphResult gated = check(decoder_layer(4), calibrating(Calibration::kAwq));
  EXPECT_EQ(gated.subgraphs[0].device.phase, Phase::kSearching);
  EXPECT_EQ(gated.subgraphs[0].device.solver, Bytes(2 * kAllTokens * kHalf * 16 + 2 * kHalf * 1600));
  const GraphResult alone = check(mlp(10, 16, 100), calibrating(Calibration::kAwq));
  EXPECT_EQ(alone.subgraphs[0].device.solver, Bytes(2 * kAllTokens * kHalf * 100 + kHalf * 1600));
}

// E = 3, d = 8 and I = 5, on 2 by 4 tokens.
constexpr int64_t kExperts = 3;
constexpr int64_t kTokens = 8;
constexpr int64_t kGatedHessians = kExperts * (2 * hessian(8) + hessian(5));

// In a block, '@' alone stands for the experts' module.
std::string moe(std::string_view block, std::string_view module = " @ moe:Moe/moe.experts:Experts") {
  std::string text = R"(weight wa: f32[8,8]; x: f32[2,4,8]
    h: f32[8,8] = aten.linear.default(x, wa) @ attn:SelfAttention/attn.o:Linear
    route: i64[8,2] = test.route.default(h) @ moe:Moe
  )";
  for (char character : block) text += character == '@' ? module : std::string_view(&character, 1);
  return text + "; return y";
}

constexpr std::string_view kGrouped = R"(weight gu: f32[3,10,8]; weight dn: f32[3,8,5]
  s: f32[16,8] = test.sort.default(h, route) @
  t: f32[3,8,10/80,1,8] = aten.transpose.int(gu, 1, 2) @
  a: f32[16,10] = aten._grouped_mm.default(s, t) @
  m: f32[16,5] = test.gate.default(a) @
  r: f32[3,5,8/40,1,5] = aten.transpose.int(dn, 1, 2) @
  b: f32[16,8] = aten._grouped_mm.default(m, r) @
  y: f32[8,8] = test.unsort.default(b, route) @)";

constexpr std::string_view kTransposedWithBiases = R"(
  weight gu: f32[3,8,10]; weight dn: f32[3,5,8]; weight gub: f32[3,10]; weight dnb: f32[3,8]
  s: f32[3,8,8] = aten.repeat.default(h) @
  a: f32[3,8,10] = aten.bmm.default(s, gu) @
  m: f32[3,8,5] = test.gate.default(a, gub) @
  b: f32[3,8,8] = aten.bmm.default(m, dn) @
  y: f32[8,8] = test.mix.default(b, dnb, route) @)";

constexpr std::string_view kSeparateGate = R"(weight g: f32[3,8,5]; weight u: f32[3,8,5]; weight dn: f32[3,5,8]
  a: f32[3,8,5] = aten.matmul.default(h, g) @
  c: f32[3,8,5] = aten.matmul.default(h, u) @
  m: f32[3,8,5] = aten.mul.Tensor(a, c) @
  b: f32[3,8,8] = aten.bmm.default(m, dn) @
  y: f32[8,8] = test.mix.default(b, route) @)";

constexpr std::string_view kNoGate = R"(weight u: f32[3,8,5]; weight dn: f32[3,5,8]
  a: f32[3,8,5] = aten.matmul.default(h, u) @
  b: f32[3,8,8] = aten.bmm.default(a, dn) @
  y: f32[8,8] = test.mix.default(b, route) @)";

TEST(Experts, EachHasItsOwnHessiansAndTheWeightsStayTheSame) {
  for (std::string_view block : {kGrouped, kTransposedWithBiases, kSeparateGate, kNoGate}) {
    for (const std::string& text : {moe(block), moe(block, "")}) {
      SCOPED_TRACE(text);
      const GraphResult split = check(text, calibrating(Calibration::kGptq, {}));
      const int64_t expected = block == kNoGate ? kExperts * (hessian(8) + hessian(5)) : kGatedHessians;
      EXPECT_EQ(split.whole_model.device.total().known(), true);
      EXPECT_EQ(statistics(text), Bytes(expected + hessian(8)));
      EXPECT_EQ(split.weight_bytes, check(text).weight_bytes);
      EXPECT_EQ(split.unread_weight_bytes, Bytes(0));
    }
  }
}

Settings cutting_at_experts() {
  Settings settings = calibrating(Calibration::kGptq);
  settings.targets = {"SelfAttention", "ExpertMLP"};
  return settings;
}

TEST(Experts, AreTargetsWhoseOutputsAllWaitOnTheHost) {
  const GraphResult result = check(moe(kGrouped), cutting_at_experts());
  ASSERT_EQ(result.subgraphs.size(), 2 + kExperts);
  EXPECT_THAT(names(result, result.subgraphs.back().targets), ElementsAre("moe.experts.2"));
  EXPECT_EQ(result.subgraphs.back().statistics_bytes, Bytes(kGatedHessians / kExperts));
  // The tokens and two experts' outputs, at the least, in each of three batches.
  EXPECT_GE(result.subgraphs.back().host_cache_bytes.at_least(), kFloat * 3 * 3 * kTokens * 8);
  EXPECT_THAT(error_from([] { check(moe(kGrouped), {.targets = {"ExpertMLP"}}); }),
              HasSubstr("only under --calibration"));
}

TEST(Experts, AwqKeepsTheirCachesOnTheHost) {
  Settings settings = calibrating(Calibration::kAwq, {"attn.o"});
  settings.targets = {"Moe"};
  const SubgraphResult block = check(moe(kGrouped), settings).subgraphs.back();
  const Bytes caches(kFloat * 5 * 4 * (8 + kExperts * 5));
  EXPECT_EQ(block.device.statistics, Bytes(0));
  EXPECT_EQ(block.host_bytes, Bytes(kFloat * (64 + 240 + 120)) + block.host_cache_bytes + caches);
}

TEST(Experts, RunOnEveryCopyWhereTheirModuleIsGivenCopies) {
  const GraphResult result = check(moe(R"(weight u: f32[3,8,5]; weight dn: f32[3,5,8]
    copies: f32[24,8] = test.repeat.default(h, route)
    v: f32[3,8,8] = aten.view.default(copies) @
    a: f32[3,8,5] = aten.bmm.default(v, u) @
    y: f32[3,8,8] = aten.bmm.default(a, dn) @)"),
                                   calibrating(Calibration::kGptq));
  const int64_t copies = kFloat * kExperts * kTokens * 8;
  EXPECT_GE(result.peak_activation_bytes.at_least(), copies + kExperts * copies);
}

TEST(Experts, ThatCannotBeSplitAreUnknownAndNeverUncounted) {
  for (const char* block : {
           "weight u: f32[3,8,5]; y: f32[3,8,5] = aten.bmm.default(h, u) @",
           "weight u: f32[3,8,5]; y: f32[8,5] = aten._grouped_mm.default(h, u) @",
           "weight u: f32[3,8,5]; y: f32[3,8,5] = aten.einsum.default(0, [h, u]) @",
           "weight u: f32[3,5,8]; w: f32[5,8] = aten.select.int(u, 0, 0) @; y: f32[8,5] = aten.linear.default(h, w) @",
           "weight u: f32[3,8,5]; w: f32[3,8,5] = aten.type_as.default(u,h) @; y: f32[3,8,5] = aten.bmm.default(h,w) @",
       }) {
    for (const std::string& text : {moe(block), moe(block, "")}) {
      SCOPED_TRACE(text);
      Settings settings = calibrating(Calibration::kGptq);
      settings.device = Device{int64_t{1} << 40};
      const GraphResult result = check(text, settings);
      EXPECT_EQ(result.subgraphs.back().fits, std::nullopt);
      EXPECT_THAT(result.unknowns, ElementsAre(HasSubstr("cannot be split")));
    }
    EXPECT_THAT(check(moe(block), calibrating(Calibration::kGptq, {"Experts"})).unknowns, IsEmpty());
  }
}

}  // namespace
}  // namespace fxfit::test
