#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "analysis/operators/operators.h"
#include "fxfit/analysis/module_pattern.h"

namespace fxfit {

// One call of a module of class Linear, whatever operators it became. A size is empty where it is unknown.
struct Linear {
  ModuleId module;                      // None for fused experts in the root module.
  NodeId node;                          // In the main body: its product, or the node that holds it.
  ValueId input = {};                   // None inside an opaque module.
  std::optional<int64_t> outputs = {};  // r
  std::optional<int64_t> inputs = {};   // c
  std::optional<int64_t> rows = {};     // T
  std::optional<int64_t> element_bytes = {};
  bool is_expert = false;
  bool follows_grouped_attention = false;  // An o_proj that is wider than the values before it.
};

// In program order. Products with 3-D weights that split_experts() left are here too, with unknown sizes.
std::vector<Linear> find_linears(const Graph& graph, const BoundSizes& sizes);

// The product that gives a language model's logits, or none.
NodeId find_output_head(const Graph& graph, const BoundSizes& sizes, const std::vector<Linear>& linears);

// llm-compressor traces an attention module that holds a target as eager attention, whatever kernel the model uses.
bool cuts_open_fused_attention(const Graph& graph, const ModuleSet& targets);

bool is_attention_module(const Graph& graph, ModuleId module);
bool is_expert_module(const Graph& graph, ModuleId module);

}  // namespace fxfit
