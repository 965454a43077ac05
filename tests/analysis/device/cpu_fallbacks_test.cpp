#include "analysis/device/cpu_fallbacks.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/core/embedded.h"
#include "fxfit/core/text.h"
#include "support/graph_text.h"

namespace fxfit {
namespace {

TEST(CpuFallbacks, AreLookedUpByOverloadOrByFamily) {
  for (const std::string_view line : split(embedded_file("npu-fallbacks.tsv"), '\n')) {
    EXPECT_EQ(falls_back_to_cpu(line, Backend::kNpu), !line.empty()) << line;
  }
  for (const char* op : {"aten.cholesky_inverse.default", "aten.cholesky_inverse", "aten.scatter.reduce"}) {
    EXPECT_TRUE(falls_back_to_cpu(op, Backend::kNpu)) << op;
    EXPECT_FALSE(falls_back_to_cpu(op, Backend::kCuda)) << op;
  }
  for (const char* op : {"aten.scatter", "aten.isin.Tensor_Tensor", "aten.linear.default", "aten.cholesky_inv", ""}) {
    EXPECT_FALSE(falls_back_to_cpu(op, Backend::kNpu)) << op;
  }
}

TEST(CpuFallbacks, CountAGraphsNodesAndOtherCalls) {
  const Graph graph = test::graph_from_text(R"(
      x: f32[4,4]
      a: f32[4,4] = aten.linalg_inv.default(x)
      b: f32[4,4] = aten.cholesky_inverse.default(a)
      c: f32[4,4] = aten.relu.default(b)
      d: f32[4,4] = aten.linalg_inv.default(c)
      return d)");
  const std::vector<OperatorCalls> recipe = {{"aten.cholesky_inverse.default", 7}, {"aten.mm.default", 3}};
  std::string found;
  for (const auto& [op, count] : cpu_fallbacks(graph, Backend::kNpu, recipe)) {
    found += op + "=" + std::to_string(count) + " ";
  }
  EXPECT_EQ(found, "aten.cholesky_inverse.default=8 aten.linalg_inv.default=2 ");
  EXPECT_TRUE(cpu_fallbacks(graph, Backend::kCuda, recipe).empty());
}

}  // namespace
}  // namespace fxfit
