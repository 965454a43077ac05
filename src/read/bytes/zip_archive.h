#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "fxfit/core/text_map.h"
#include "read/bytes/zip_directory.h"

namespace fxfit {

// The entries of a zip file, by name. The input must outlive it. Throws Error for any damage that it meets.
class ZipArchive {
 public:
  explicit ZipArchive(const InputBytes& input);
  ZipArchive(const ZipArchive&) = delete;  // Its indexes point at its entries.
  ZipArchive& operator=(const ZipArchive&) = delete;
  ~ZipArchive() = default;

  [[nodiscard]] const std::vector<std::string_view>& names() const { return names_; }
  [[nodiscard]] bool contains(const std::string& name) const { return by_name_.contains(name); }
  [[nodiscard]] uint64_t size_of(const std::string& name) const;  // 0 if it is absent.

  // Calls visit with an entry that has passed its checksum. A stored one is a view of the archive's own bytes. It
  // lasts until the archive is next read. Errors, the visitor's too, get the entry's name.
  void read(const std::string& name, const std::function<void(PaddedText)>& visit);
  // At most `count` bytes from the start of an entry of any size, unchecked.
  std::string read_start(const std::string& name, size_t count);

 private:
  [[nodiscard]] const ZipEntry& readable(const std::string& name) const;
  PaddedText checked_text(const ZipEntry& entry);
  PaddedText view_stored(const ZipEntry& entry);
  [[nodiscard]] std::string inflate_up_to(const ZipEntry& entry, size_t limit) const;

  const InputBytes& input_;
  std::vector<ZipEntry> entries_;
  std::vector<std::string_view> names_;
  ViewMap<const ZipEntry*> by_name_;
  std::string copy_;
};

}  // namespace fxfit
