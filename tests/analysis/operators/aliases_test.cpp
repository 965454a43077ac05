#include <gtest/gtest.h>

#include <string>

#include "analysis/storages/storages.h"
#include "support/graph_text.h"

namespace fxfit {
namespace {

// A program's storages. Symbolic sizes stay unknown.
class Program {
 public:
  explicit Program(const std::string& text) : graph_(test::graph_from_text(text)) {
    SymbolValues symbols;
    symbols.values.resize(graph_.expressions.symbols.size());
    symbols.is_traced.resize(graph_.expressions.symbols.size());
    storages_ = assign_storages(graph_, BoundSizes(graph_, symbols), operator_traits(graph_));
  }

  [[nodiscard]] bool share(std::string_view a, std::string_view b) const { return storage(a) == storage(b); }
  [[nodiscard]] Bytes bytes(std::string_view name) const { return storages_.all[storage(name)].bytes; }

 private:
  [[nodiscard]] StorageId storage(std::string_view name) const {
    return storages_.of_value[test::value_named(graph_, name)];
  }

  Graph graph_;
  Storages storages_;
};

bool aliases(const std::string& input, const std::string& call) {
  return Program("x: " + input + "; y: " + call).share("x", "y");
}

TEST(Aliases, ReshapeIsAViewIfTheStridesAllow) {
  EXPECT_TRUE(aliases("f32[2,3,4]", "f32[6,4] = aten.reshape.default(x, [6,4])"));
  EXPECT_TRUE(aliases("f32[2,3,4/24,8,1]", "f32[6,4/8,1] = aten.reshape.default(x, [6,4])"));
  EXPECT_FALSE(aliases("f32[2,3,4/24,8,1]", "f32[2,12] = aten.flatten.using_ints(x, 1)"));
  EXPECT_FALSE(aliases("f32[2,3,4/4,8,1]", "f32[6,4] = aten.reshape.default(x, [6,4])"));
  EXPECT_TRUE(aliases("f32[1,3,4/4,4,1]", "f32[3,4] = aten.reshape.default(x, [3,4])"));
}

TEST(Aliases, RavelCopiesWhatIsNotContiguous) {
  EXPECT_TRUE(aliases("f32[2,3]", "f32[6] = aten.ravel.default(x)"));
  EXPECT_FALSE(aliases("f32[2,3/6,2]", "f32[6] = aten.ravel.default(x)"));
}

TEST(Aliases, ContiguousIsAViewIfTheLayoutStays) {
  const std::string channels_last = "f32[2,3,4,5/60,1,15,3]";
  EXPECT_TRUE(aliases(channels_last, channels_last + " = aten.contiguous.default(x)"));
  EXPECT_FALSE(aliases(channels_last, "f32[2,3,4,5] = aten.contiguous.default(x)"));
  EXPECT_TRUE(aliases("f32[1,3/1,1]", "f32[1,3] = aten.contiguous.default(x)"));
}

TEST(Aliases, ConversionIsAViewIfNothingChanges) {
  EXPECT_TRUE(aliases("f32[4]", "f32[4] = aten.to.dtype(x, None)"));
  EXPECT_TRUE(aliases("f32[4]", "f32[4] = aten.to_dense.default(x)"));
  EXPECT_FALSE(aliases("f32[4]", "f16[4] = aten.to.dtype(x, None)"));
  EXPECT_FALSE(aliases("f32[4]", "f32[4] = aten.to.dtype(x, None, False, True)"));
  EXPECT_FALSE(aliases("f32[3,1,4,8]", "f32[3,1,4,8/32,1,8,1] = aten.to.dtype_layout(x)"));
}

TEST(Aliases, DropoutIsAViewIfItDropsNothing) {
  EXPECT_TRUE(aliases("f32[4]", "f32[4] = aten.dropout.default(x, 1, False)"));
  EXPECT_TRUE(aliases("f32[4]", "f32[4] = aten.dropout.default(x, 0, True)"));
  EXPECT_FALSE(aliases("f32[4]", "f32[4] = aten.dropout.default(x, 1, True)"));
}

TEST(Aliases, CompositesMayReturnTheirInput) {
  EXPECT_TRUE(aliases("f32[2,3]", "f32[2,3] = aten.sum_to_size.default(x, [2,3])"));
  EXPECT_TRUE(aliases("f32[2,3/1,2]", "f32[2,3] = aten.sum_to_size.default(x, [2,3])"));
  EXPECT_FALSE(aliases("f32[2,3]", "f32[1,3] = aten.sum_to_size.default(x, [1,3])"));
  EXPECT_TRUE(aliases("f32[4]", "f32[4] = aten.conj_physical.default(x)"));
  EXPECT_FALSE(aliases("complex64[4]", "complex64[4] = aten.resolve_conj.default(x)"));
  EXPECT_TRUE(aliases("f32[4]", "f32[4] = aten.cartesian_prod.default([x])"));
  EXPECT_FALSE(aliases("f32[4]", "f32[16,2] = aten.cartesian_prod.default([x, x])"));
}

TEST(Aliases, AChoiceThatDependsOnUnknownSizesIsUnknown) {
  EXPECT_FALSE(Program("x: f32[n,4]; y: f32[8] = aten.reshape.default(x, [8])").bytes("y").known());
}

TEST(Aliases, ColumnsOfNonzeroShareOneStorage) {
  const Program program("x: bool[4,4]; a: i64[5/2], b: i64[5/2] = aten.nonzero_numpy.default(x)");
  EXPECT_TRUE(program.share("a", "b"));
  EXPECT_EQ(program.bytes("a"), Bytes(int64_t{5} * 2 * 8));
}

TEST(Aliases, ScatterCopiesTheWholeStorageOfASlice) {
  const Program program(R"(x: f32[100]
      part: f32[10] = aten.slice.Tensor(x, 0, 0, 10)
      y: f32[10] = aten.slice_scatter.default(part, part)
      wide: f32[2,10/0,1] = aten.expand.default(part, [2,10])
      z: f32[2,10] = aten.slice_scatter.default(wide, wide))");
  EXPECT_EQ(program.bytes("y"), Bytes(400));
  EXPECT_EQ(program.bytes("z"), Bytes(80));
}

TEST(Aliases, ResizingGrowsTheStorage) {
  EXPECT_EQ(Program("x: f32[2]; y: f32[10] = aten.resize_.default(x, [10])").bytes("x"), Bytes(40));
}

TEST(Aliases, AnOutArgumentGrowsToHoldTheResult) {
  const Program program("x: f32[10]; o: f32[0]; y: f32[10] = aten.add.out(x, x, out=o)");
  EXPECT_TRUE(program.share("o", "y"));
  EXPECT_EQ(program.bytes("o"), Bytes(40));
}

TEST(Aliases, SetTakesTheStorageOfItsSource) {
  const Program program(R"(x: f32[2]
      big: f32[100] = aten.ones.default([100])
      y: f32[100] = aten.set_.source_Tensor(x, big))");
  EXPECT_TRUE(program.share("big", "y"));
  EXPECT_EQ(program.bytes("x"), Bytes(400)) << "the caller keeps it to the end";
}

}  // namespace
}  // namespace fxfit
