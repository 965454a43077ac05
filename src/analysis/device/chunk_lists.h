#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace fxfit {

// An allocator's ordered sets of chunks. A replay spends its time here, so each set is split by size into classes, and
// each class is a splay tree. Most classes hold a chunk or two, and the others are mostly used in order.
class ChunkLists {
 public:
  using Index = uint32_t;  // 0 is no chunk.

  // Ordered as by PyTorch's BlockComparatorSize.
  struct Entry {
    int64_t size = 0;
    uint32_t segment = 0;
    Index chunk = 0;
    int64_t offset = 0;

    bool operator==(const Entry&) const = default;
    bool operator<(const Entry& other) const {
      if (size != other.size) return size < other.size;
      if (segment != other.segment) return segment < other.segment;
      return offset != other.offset ? offset < other.offset : chunk < other.chunk;
    }
  };

  explicit ChunkLists(size_t lists) : lists_(lists) {}

  // A chunk is in one list at most.
  void insert(size_t list, const Entry& entry);
  void erase(size_t list, Index chunk);
  // The first entry that is not less than this one. Its chunk is 0 if there is none.
  [[nodiscard]] Entry first_from(size_t list, const Entry& least);
  [[nodiscard]] Entry after(size_t list, Entry entry) {
    ++entry.chunk;
    return first_from(list, entry);
  }

 private:
  static constexpr size_t kClasses = 256;  // Four for each power of two.
  struct Node {
    Entry entry;
    std::array<Index, 2> children = {};
  };
  struct List {
    std::array<uint64_t, kClasses / 64> is_used = {};
    std::array<Index, kClasses> roots = {};
  };

  static size_t class_of(int64_t size) {
    const auto bytes = static_cast<uint64_t>(size);
    const auto shift = static_cast<size_t>(std::bit_width(bytes | 4)) - 3;
    return 4 * shift + (bytes >> shift);
  }
  // Brings the entry to the root, or else one of its two neighbours.
  void splay(Index& root, const Entry& entry);

  std::vector<List> lists_;
  std::vector<Node> nodes_{1};  // By chunk.
};

inline void ChunkLists::splay(Index& root, const Entry& entry) {
  std::array<Index, 2> halves = {};
  std::array<Index*, 2> ends = {halves.data(), &halves[1]};
  while (nodes_[root].entry != entry) {
    const size_t side = nodes_[root].entry < entry ? 1 : 0;
    Index next = nodes_[root].children[side];
    if (next == 0) break;
    if (side == 1 ? nodes_[next].entry < entry : entry < nodes_[next].entry) {
      nodes_[root].children[side] = std::exchange(nodes_[next].children[1 - side], root);
      root = std::exchange(next, nodes_[next].children[side]);
      if (next == 0) break;
    }
    *ends[1 - side] = root;
    ends[1 - side] = &nodes_[root].children[side];
    root = next;
  }
  for (const size_t side : {0, 1}) *ends[side] = nodes_[root].children[side];
  nodes_[root].children = halves;
}

inline void ChunkLists::insert(size_t list, const Entry& entry) {
  if (entry.chunk >= nodes_.size()) nodes_.resize(entry.chunk + size_t{1});
  const size_t size_class = class_of(entry.size);
  Index& root = lists_[list].roots[size_class];
  Node& node = nodes_[entry.chunk] = {entry};
  if (root != 0) {
    splay(root, entry);
    const size_t side = nodes_[root].entry < entry ? 1 : 0;
    node.children[side] = std::exchange(nodes_[root].children[side], 0);
    node.children[1 - side] = root;
  }
  root = entry.chunk;
  lists_[list].is_used[size_class / 64] |= uint64_t{1} << size_class % 64;
}

inline void ChunkLists::erase(size_t list, Index chunk) {
  const Entry& entry = nodes_[chunk].entry;
  const size_t size_class = class_of(entry.size);
  Index& root = lists_[list].roots[size_class];
  if (root != chunk) splay(root, entry);
  const auto [less, greater] = nodes_[chunk].children;
  root = less != 0 ? less : greater;
  if (less != 0 && greater != 0) {
    splay(root, entry);
    nodes_[root].children[1] = greater;
  }
  if (root == 0) lists_[list].is_used[size_class / 64] &= ~(uint64_t{1} << size_class % 64);
}

inline ChunkLists::Entry ChunkLists::first_from(size_t list, const Entry& least) {
  List& classes = lists_[list];
  size_t size_class = class_of(least.size);
  Index* tree = &classes.roots[size_class];
  if (*tree != 0) {
    splay(*tree, least);
    if (!(nodes_[*tree].entry < least)) return nodes_[*tree].entry;
    tree = &nodes_[*tree].children[1];
  }
  for (++size_class; *tree == 0 && size_class < kClasses; size_class = (size_class / 64 + 1) * 64) {
    const uint64_t larger = classes.is_used[size_class / 64] >> size_class % 64;
    if (larger != 0) tree = &classes.roots[size_class + static_cast<size_t>(std::countr_zero(larger))];
  }
  if (nodes_[*tree].children[0] != 0) splay(*tree, least);
  return nodes_[*tree].entry;
}

}  // namespace fxfit
