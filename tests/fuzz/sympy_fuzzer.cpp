#include "exercise.h"
#include "fxfit/analysis/bound_sizes.h"
#include "read/export/graph/sympy.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fxfit;
  return test::fuzz(data, size, [](PaddedText text) {
    Graph graph;
    GraphBuilder builder(graph);
    read_sympy(text.view(), builder);
    SymbolValues symbols;
    symbols.values.assign(graph.expressions.symbols.size(), 7);
    symbols.is_traced.resize(symbols.values.size());
    evaluate_expressions(graph.expressions, symbols);
  });
}
