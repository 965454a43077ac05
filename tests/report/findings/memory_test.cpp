#include <gmock/gmock.h>

#include "fxfit/model/graph.h"
#include "fxfit/report/statement.h"

namespace fxfit::test {
namespace {

using testing::EndsWith;

std::string advice_on_a_size(GraphFormat format, const std::string& from_reader) {
  return word(MemoryFinding(UnevaluatedSize{format, from_reader})).text;
}

TEST(MemoryFinding, AdviceOnASizeSuitsTheFormat) {
  EXPECT_THAT(advice_on_a_size(GraphFormat::kExport, ""), EndsWith("export again at these sizes"));
  EXPECT_THAT(advice_on_a_size(GraphFormat::kOnnx, "add shapes"), EndsWith("; add shapes"));
  EXPECT_THAT(advice_on_a_size(GraphFormat::kOnnx, ""), EndsWith("as a number"));
}

}  // namespace
}  // namespace fxfit::test
