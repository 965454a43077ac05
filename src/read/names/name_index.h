#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "fxfit/core/string_pool.h"
#include "fxfit/core/text_map.h"

namespace fxfit {

// Ids by names that lie in a pool. A slot keeps its hash, so a large table grows without reading the names again.
template <class IdType>
class NameIndex {
 public:
  explicit NameIndex(StringPool& pool) : pool_(pool), slots_(0, Hash(), Equal{this}) {}
  NameIndex(const NameIndex&) = delete;
  NameIndex& operator=(const NameIndex&) = delete;
  ~NameIndex() = default;

  [[nodiscard]] IdType find(std::string_view name) const {
    const auto found = slots_.find(Key{name, hash_of(name)});
    return found == slots_.end() ? IdType() : entries_[found->position].id;
  }

  // A new name is added to the pool, and make(StringId) gives its id.
  template <class Make>
  IdType find_or_add(std::string_view name, Make&& make) {
    // Lists of names mostly keep the order in which those were added, and a look at the next one misses no cache.
    if (next_ < entries_.size() && name_at(next_) == name) return entries_[next_++].id;
    const Key key{name, hash_of(name)};
    if (const auto found = slots_.find(key); found != slots_.end()) {
      next_ = found->position + 1;
      return entries_[found->position].id;
    }
    const StringId added = pool_.add(name);
    return add(key.hash, {added, make(added)});
  }

  // For a name that the pool already has. Gives the name's first id: repeats would share a hash, and cost a scan each.
  IdType add(StringId name, IdType id) {
    const IdType first = find(pool_[name]);
    return first ? first : add(hash_of(pool_[name]), {name, id});
  }

 private:
  struct Entry {
    StringId name;
    IdType id;
  };
  struct Slot {
    uint32_t hash;
    uint32_t position;  // Of its entry.
  };
  struct Key {
    std::string_view name;
    uint32_t hash;
  };
  struct Hash {
    using is_transparent = void;
    size_t operator()(const auto& slot_or_key) const { return slot_or_key.hash; }
  };
  struct Equal {
    using is_transparent = void;
    const NameIndex* index;
    bool operator()(const Slot& a, const Slot& b) const { return a.position == b.position; }
    bool operator()(const Slot& slot, const Key& key) const {
      return slot.hash == key.hash && index->name_at(slot.position) == key.name;
    }
    bool operator()(const Key& key, const Slot& slot) const { return (*this)(slot, key); }
  };

  static uint32_t hash_of(std::string_view name) { return static_cast<uint32_t>(TextHash()(name)); }
  [[nodiscard]] std::string_view name_at(uint32_t position) const { return pool_[entries_[position].name]; }

  IdType add(uint32_t hash, Entry entry) {
    slots_.insert({hash, static_cast<uint32_t>(entries_.size())});
    return entries_.emplace_back(entry).id;
  }

  StringPool& pool_;
  std::vector<Entry> entries_;  // In the order in which they were added.
  absl::flat_hash_set<Slot, Hash, Equal> slots_;
  uint32_t next_ = 0;  // After the one that was found last.
};

}  // namespace fxfit
