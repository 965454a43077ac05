#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/core/text_map.h"
#include "fxfit/model/graph.h"

// A short export traces each distinct layer once. Each later call that is like it is one node, a stand-in.
namespace fxfit {

// A traced call of a layer, in the main body, and the stand-ins for it.
struct RepeatedLayer {
  struct Copy {
    NodeId stand_in;
    ViewMap<int64_t> name_shifts;  // With {"add": 6}, "add" becomes "add_6", and "add_2" becomes "add_8".
  };

  std::string_view module;
  std::vector<NodeId> nodes;      // In order.
  std::vector<ValueId> operands;  // In the order of a stand-in's operands, as `results` are in that of its results.
  std::vector<ValueId> results;
  std::vector<Copy> copies;
};

// Puts a copy of the layer in each stand-in's place, with that place's weights and modules, which gives the graph of
// the whole export. Throws Error if a repeat does not fit the graph, or the result would be too large.
void expand_repeats(Graph& graph, std::span<const RepeatedLayer> repeats);

}  // namespace fxfit
