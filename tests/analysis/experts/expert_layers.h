#pragma once

#include <fmt/format.h>

#include <string>

namespace fxfit::test {

// A decoder whose layers each have an attention's Linear and a block of fused experts.
struct ExpertLayers {
  int layers = 1;
  int experts = 4;
  int hidden = 256;
  int width = 128;
  int tokens = 64;
  bool has_gate = true;
  bool is_given_copies = false;
  std::string block_class = "Moe";

  [[nodiscard]] std::string text() const {
    std::string all = fmt::format("h0: bf16[1,{},{}]\n", tokens, hidden);
    for (int layer = 0; layer < layers; ++layer) all += text_of(layer);
    return all + fmt::format("return h{}", layers);
  }

 private:
  [[nodiscard]] std::string text_of(int layer) const {
    const std::string in_layer = fmt::format(" @ layers.{}:Layer", layer);
    const std::string in_moe = fmt::format("{}/layers.{}.mlp:{}", in_layer, layer, block_class);
    return fmt::format(
        R"(weight o{l}: bf16[{d},{d}]; weight u{l}: bf16[{e},{d},{up}]; weight dn{l}: bf16[{e},{i},{d}]
           a{l}: bf16[1,{t},{d}] = aten.linear.default(h{l}, o{l}){layer}/layers.{l}.attn:Attention/layers.{l}.attn.o:Linear
           route{l}: i64[{t},2] = test.route.default(a{l}){moe}
           x{l}: bf16[{rows},{d}] = test.gather.default(a{l}, route{l}){moe}/layers.{l}.mlp.gather:Gather
           s{l}: bf16[{e},{t},{d}] = aten.repeat.default(x{l}){block}
           w{l}: bf16[{e},{t},{up}] = aten.bmm.default(s{l}, u{l}){block}
           m{l}: bf16[{e},{t},{i}] = aten.silu.default(w{l}){block}
           b{l}: bf16[{e},{t},{d}] = aten.bmm.default(m{l}, dn{l}){block}
           y{l}: bf16[{rows},{d}] = test.mix.default(b{l}{routing}){block}
           h{next}: bf16[1,{t},{d}] = test.add.default(a{l}, y{l}){layer}
        )",
        fmt::arg("l", layer), fmt::arg("next", layer + 1), fmt::arg("d", hidden), fmt::arg("e", experts),
        fmt::arg("i", width), fmt::arg("up", has_gate ? 2 * width : width), fmt::arg("t", tokens),
        fmt::arg("rows", is_given_copies ? experts * tokens : tokens),
        fmt::arg("routing", is_given_copies ? "" : fmt::format(", route{}", layer)), fmt::arg("layer", in_layer),
        fmt::arg("moe", in_moe), fmt::arg("block", fmt::format("{}/layers.{}.mlp.experts:Experts", in_moe, layer)));
  }
};

}  // namespace fxfit::test
