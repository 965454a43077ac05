#include "synthetic_export.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <initializer_list>
#include <random>
#include <string_view>
#include <vector>

namespace fxfit::benchmarks {
namespace {

constexpr int kRows = 2048;
constexpr int kHidden = 1024;
constexpr int kTraceFrames = 8;
constexpr size_t kLongestSkip = 4;

std::string as_tensor(std::string_view name) { return fmt::format(R"({{"as_tensor": {{"name": "{}"}}}})", name); }

std::string argument(std::string_view parameter, std::string_view value) {
  return fmt::format(R"({{"name": "{}", "arg": {}, "kind": 1}})", parameter, value);
}

std::string tensor_argument(std::string_view parameter, std::string_view name) {
  return argument(parameter, as_tensor(name));
}

class ProgramWriter {
 public:
  ProgramWriter() {  // Every run must get the same program.
    for (int frame = 0; frame < kTraceFrames; ++frame) {
      trace_ += fmt::format(R"(File \"models/blocks/modeling.py\", line {}, in forward\n    hidden = layer(hidden)\n)",
                            100 + frame);
    }
    block_outputs_.push_back(tensor("x", kRows, kHidden));
    inputs_.push_back(as_tensor(block_outputs_.back()));
    input_specs_.push_back(fmt::format(R"({{"user_input": {{"arg": {}}}}})", inputs_.back()));
  }

  void add_block(int index) {
    block_ = fmt::format("layers.{}", index);
    const int width = kHidden * static_cast<int>(1 + random_() % 8);
    const std::string up = linear("up", block_outputs_.back(), kHidden, width);
    const std::string gate = linear("gate", block_outputs_.back(), kHidden, width);
    const std::string active = call("silu.default", {tensor_argument("self", gate)}, width);
    const std::string gated =
        call("mul.Tensor", {tensor_argument("self", active), tensor_argument("other", up)}, width);
    const std::string pair = fmt::format(R"({{"as_tensors": [{{"name": "{}"}}, {{"name": "{}"}}]}})", gated, up);
    const std::string both =
        call("cat.default", {argument("tensors", pair), argument("dim", R"({"as_int": -1})")}, 2 * width);
    const std::string size = fmt::format(R"({{"as_ints": [-1, {}]}})", 2 * width);
    const std::string flat = call("view.default", {tensor_argument("self", both), argument("size", size)}, 2 * width);
    const std::string down = linear("down", flat, 2 * width, kHidden);
    const size_t skip = 1 + random_() % std::min(kLongestSkip, block_outputs_.size());
    const std::string residual = tensor_argument("other", block_outputs_[block_outputs_.size() - skip]);
    block_outputs_.push_back(call("add.Tensor", {tensor_argument("self", down), residual}, kHidden));
  }

  [[nodiscard]] std::string text() const {
    return fmt::format(R"({{"graph_module": {{"graph": {{"inputs": [{}], "outputs": [{}], "nodes": [{}], )"
                       R"("tensor_values": {{{}}}}}, "signature": {{"input_specs": [{}]}}}}, )"
                       R"("schema_version": {{"major": 8, "minor": 0}}}})",
                       fmt::join(inputs_, ", "), as_tensor(block_outputs_.back()), fmt::join(nodes_, ", "),
                       fmt::join(tensors_, ", "), fmt::join(input_specs_, ", "));
  }

 private:
  std::string tensor(std::string_view stem, int rows, int columns) {
    std::string name = fmt::format("{}_{}", stem, tensors_.size());
    tensors_.push_back(
        fmt::format(R"("{0}": {{"dtype": 13, "sizes": [{{"as_int": {1}}}, {{"as_int": {2}}}], "requires_grad": false, )"
                    R"("device": {{"type": "meta", "index": null}}, "strides": [{{"as_int": {2}}}, {{"as_int": 1}}], )"
                    R"("storage_offset": {{"as_int": 0}}, "layout": 7}})",
                    name, rows, columns));
    return name;
  }

  std::string call(std::string_view op, std::initializer_list<std::string> arguments, int columns) {
    std::string name = tensor(op.substr(0, op.find('.')), kRows, columns);
    nodes_.push_back(fmt::format(
        R"({{"target": "torch.ops.aten.{0}", "inputs": [{1}], "outputs": [{2}], "name": "{3}", )"
        R"("metadata": {{"stack_trace": "{4}", "nn_module_stack": "L__self__,,Model;L__self__{5},{5},Block"}}}})",
        op, fmt::join(arguments, ", "), as_tensor(name), name, trace_, block_));
    return name;
  }

  std::string linear(std::string_view role, std::string_view input, int from, int to) {
    const std::string weight = tensor("p_weight", to, from);
    inputs_.push_back(as_tensor(weight));
    input_specs_.push_back(fmt::format(
        R"({{"parameter": {{"arg": {{"name": "{}"}}, "parameter_name": "{}.{}_weight"}}}})", weight, block_, role));
    return call("linear.default", {tensor_argument("input", input), tensor_argument("weight", weight)}, to);
  }

  std::mt19937 random_;  // Its default seed gives the same sequence everywhere.
  std::string trace_;
  std::string block_;
  std::vector<std::string> block_outputs_;
  std::vector<std::string> inputs_;
  std::vector<std::string> input_specs_;
  std::vector<std::string> nodes_;
  std::vector<std::string> tensors_;
};

}  // namespace

std::string synthetic_export(int layers) {
  ProgramWriter writer;
  for (int layer = 0; layer < layers; ++layer) writer.add_block(layer);
  return writer.text();
}

}  // namespace fxfit::benchmarks
