#pragma once

#include <string_view>

#include "fxfit/model/graph.h"

namespace fxfit::test {

// A graph in the export format from a few lines, separated by line breaks or ';':
//
//   weight w: f32[4,4]                     A weight. "[4,4/1,4]" gives strides, and a name is a symbolic size.
//   x: f32[b,4]                            A user input.
//   y: f32[b,4] = aten.linear.default(x, w, bias=None) @ layers.0:Block/layers.0.up:Linear
//   p: f32[2], q: f32[2] = aten.split.Tensor(y, 2)      Several results; "n: int" is a scalar and "u: ?" is unknown.
//   return y, q
//
// An argument is a value's name, an integer, True, False, None or a list in brackets. "layers.0#2" is a second call.
Graph graph_from_text(std::string_view text);

ValueId value_named(const Graph& graph, std::string_view name);

}  // namespace fxfit::test
