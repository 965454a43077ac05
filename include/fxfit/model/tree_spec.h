#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "fxfit/core/id.h"

namespace fxfit {

using TreeId = Id<struct TreeTag>;

// Every leaf of every tree.
inline constexpr TreeId kTreeLeaf{0};

enum class TreeKeyKind : uint8_t {
  kField,    // x.key
  kText,     // x['key']
  kLiteral,  // x[3], x[(1, 2)]: the text is Python's.
};

// How a container is asked for one of its children.
struct TreeKey {
  TreeKeyKind kind = TreeKeyKind::kLiteral;
  std::string text;

  friend auto operator<=>(const TreeKey&, const TreeKey&) = default;
};

struct TreeNode {
  std::vector<TreeId> children;
  std::vector<TreeKey> keys;  // One for each child, or none where children go by position.

  friend auto operator<=>(const TreeNode&, const TreeNode&) = default;
};

// Equal subtrees are stored once. TreeSpecBuilder makes it.
using TreeSpecs = IdVector<TreeId, TreeNode>;

// How a program's flat inputs and outputs nest in the user's call.
struct CallSignature {
  TreeSpecs trees;
  TreeId positional;  // Its keys are the parameters' names, where the file has them.
  TreeId keywords;
  TreeId outputs;
};

}  // namespace fxfit
