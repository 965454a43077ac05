#pragma once

#include <map>
#include <utility>

#include "fxfit/model/tree_spec.h"

namespace fxfit {

// Adds trees, storing equal ones once.
class TreeSpecBuilder {
 public:
  // An empty container is a node of its own, and no leaf.
  TreeId container(const TreeNode& node) {
    TreeId& id = known_[node];
    if (!id) id = trees_.add(node);
    return id;
  }

  TreeSpecs finish() && { return std::move(trees_); }

 private:
  TreeSpecs trees_ = TreeSpecs(1);  // Starts with kTreeLeaf.
  std::map<TreeNode, TreeId> known_;
};

}  // namespace fxfit
