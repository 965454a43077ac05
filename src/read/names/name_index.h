#pragma once

#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <string_view>

#include "fxfit/core/string_pool.h"
#include "fxfit/core/text_map.h"

namespace fxfit {

// Ids by names that lie in a pool. An entry keeps its hash, so a large table grows without reading the names again.
template <class IdType>
class NameIndex {
 public:
  explicit NameIndex(StringPool& pool) : pool_(pool), entries_(0, Hash(), Equal{&pool}) {}

  [[nodiscard]] IdType find(std::string_view name) const {
    const auto found = entries_.find(Key{name, hash_of(name)});
    return found == entries_.end() ? IdType() : found->id;
  }

  // A new name is added to the pool, and make(StringId) gives its id.
  template <class Make>
  IdType find_or_add(std::string_view name, Make&& make) {
    const Key key{name, hash_of(name)};
    const auto found = entries_.find(key);
    if (found != entries_.end()) return found->id;
    const StringId added = pool_.add(name);
    const IdType id = make(added);
    entries_.insert({key.hash, added, id});  // Reading the id back from the table would wait for a cache miss.
    return id;
  }

  // For a name that the pool already has.
  void add(StringId name, IdType id) { entries_.insert({hash_of(pool_[name]), name, id}); }

 private:
  struct Entry {
    uint32_t hash;
    StringId name;
    IdType id;
  };
  struct Key {
    std::string_view name;
    uint32_t hash;
  };
  struct Hash {
    using is_transparent = void;
    size_t operator()(const auto& entry_or_key) const { return entry_or_key.hash; }
  };
  struct Equal {
    using is_transparent = void;
    const StringPool* pool;
    bool operator()(const Entry& a, const Entry& b) const { return a.name == b.name; }
    bool operator()(const Entry& entry, const Key& key) const {
      return entry.hash == key.hash && (*pool)[entry.name] == key.name;
    }
    bool operator()(const Key& key, const Entry& entry) const { return (*this)(entry, key); }
  };

  static uint32_t hash_of(std::string_view name) { return static_cast<uint32_t>(TextHash()(name)); }

  StringPool& pool_;
  absl::flat_hash_set<Entry, Hash, Equal> entries_;
};

}  // namespace fxfit
