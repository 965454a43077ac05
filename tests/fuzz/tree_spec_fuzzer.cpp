#include "analysis/sizes/signature.h"
#include "exercise.h"
#include "read/export/tree_spec.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace fxfit;
  return test::fuzz(data, size, [](PaddedText text) {
    const std::string_view both = text.view();
    const size_t split = both.find('\n');
    Graph graph;
    graph.signature = read_call_signature(both.substr(0, split), both.substr(split + 1), {}, {});
    graph.user_inputs.resize(both.size() % 8);
    name_signature(graph);
  });
}
